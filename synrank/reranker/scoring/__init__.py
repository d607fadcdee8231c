"""Rankers, the match features and signals that they use, and boosts."""
