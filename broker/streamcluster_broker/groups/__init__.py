"""Consumer groups and their committed offsets. Nothing here does I/O."""
