"""Latency by rate and percentile, for StreamCluster, Apache Kafka, Aeron and Chronicle Queue."""
