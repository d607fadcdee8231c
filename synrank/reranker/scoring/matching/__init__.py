"""Scans of the candidates' tokens: for terms, phrases, characters and proximity."""
