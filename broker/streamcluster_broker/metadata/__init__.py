"""The cluster's metadata and the pure functions that change it."""
