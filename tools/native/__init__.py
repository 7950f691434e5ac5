"""The native protocol beside our Kafka port, Kafka's perf tools and a plain copy."""
