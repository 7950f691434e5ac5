"""The transaction coordinator: one instance a shard, free of I/O."""
