"""Count regression: the models, the search for their maximum, its limits, and their priors."""
