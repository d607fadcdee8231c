"""Shared infrastructure: errors, limits, paths, decoding, sparse data structures and compiled kernels."""
