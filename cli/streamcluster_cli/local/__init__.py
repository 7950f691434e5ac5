"""A cluster of real brokers on this machine's loopback address."""
