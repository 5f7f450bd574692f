"""Timings against other packages, and simulation studies too long for the tests."""
