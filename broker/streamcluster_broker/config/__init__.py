"""Settings by Kafka's names, for brokers and for topics, and the broker's settings file."""
