"""A numpy interpreter of the IR, and the search for an input on which two modules differ."""
