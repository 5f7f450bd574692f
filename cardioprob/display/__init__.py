"""Rendering of result tables as text, figures and HTML."""
