"""Readers that convert input files to index operations, and writers for exports and rejected records."""
