"""Refitting many times: validation and comparison."""
