"""File readers, keyword extraction, document mapping, and the two storage engines behind one interface."""
