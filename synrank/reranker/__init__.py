"""The similarity methods, their fusion, and the search and similar-documents pipelines."""
