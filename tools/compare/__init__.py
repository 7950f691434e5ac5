"""StreamCluster beside Apache Kafka: the same CPUs, disk, topics, client and load."""
