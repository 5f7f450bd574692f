"""Each model is a design, a likelihood, starts and priors."""
