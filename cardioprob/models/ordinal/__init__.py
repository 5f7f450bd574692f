"""Proportional-odds regression."""
