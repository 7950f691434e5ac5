"""StreamTopics. One pass looks after all those of a cluster."""
