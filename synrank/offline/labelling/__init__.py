"""Supervised label prediction from an index's labelled documents."""
