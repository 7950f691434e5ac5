"""Measures brokers with thousands of partitions and connections, and with large logs."""
