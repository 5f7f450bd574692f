"""What a fit or a posterior computes. This package imports no model."""
