"""Weir's benchmarks. `make bench` runs them."""
