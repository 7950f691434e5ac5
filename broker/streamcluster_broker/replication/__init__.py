"""Leaders, followers and the links between them: one instance a shard, free of I/O."""
