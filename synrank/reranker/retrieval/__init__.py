"""Retrievers, which choose the candidates to score."""
