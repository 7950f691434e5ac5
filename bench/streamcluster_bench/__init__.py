"""Workloads, drivers, histograms and reports for any Kafka-protocol cluster."""
