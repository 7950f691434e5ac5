"""The segmented log on disk. docs/storage.md describes the files."""
