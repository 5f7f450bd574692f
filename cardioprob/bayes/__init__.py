"""Priors, the NumPyro model and its sampling."""
