"""Ranking evaluation against relevance judgments, and fitting of the fusion weights."""
