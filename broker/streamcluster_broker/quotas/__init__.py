"""Byte-rate quotas, and the throttling of clients that pass them."""
