"""The `streamcluster` command."""
