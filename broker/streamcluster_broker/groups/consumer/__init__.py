"""Groups under the consumer protocol of KIP-848, where the coordinator assigns."""
