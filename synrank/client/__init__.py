"""The Python API. The CLI and the HTTP service are thin layers over it."""
