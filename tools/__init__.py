"""Development tools: Apache Kafka as a reference, and the comparison with it."""
