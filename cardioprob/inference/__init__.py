"""Maximisation, curvature and sampling over blocks of rows."""
