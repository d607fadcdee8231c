"""Rendering a page: highlights, explanations, shared terms and duplicate groups."""
