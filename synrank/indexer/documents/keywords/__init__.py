"""Keyword extractors."""
