"""Matplotlib figures, made without pyplot so that no global state changes."""
