"""Write paths: loading, updating, rebuilding and synchronizing an index."""
