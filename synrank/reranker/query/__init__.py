"""Query parsing, analysis and expansion, and filters."""
