"""Message declarations by area. Classes and fields bear Kafka's names."""
