"""Fuzzy risk scores."""
