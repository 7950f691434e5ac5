"""Handlers for Kafka's requests."""
