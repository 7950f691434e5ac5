"""Studies of one broker: writeback, cold reads, growth, and ways to write to the disk."""
