"""A broker as operating-system processes: one a shard, the first also running the agent."""
