"""Metrics of discrimination, calibration and net benefit, from outcomes and predictions."""
