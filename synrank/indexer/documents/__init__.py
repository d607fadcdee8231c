"""Mapping of source records to the doc values and terms that an engine stores."""
