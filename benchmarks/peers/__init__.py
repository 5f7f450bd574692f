"""Other packages, as the benchmarks call them."""
