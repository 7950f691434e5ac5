"""Counting and timing records. No I/O: times come in as seconds since the load began."""
