"""Unsupervised document clustering."""
