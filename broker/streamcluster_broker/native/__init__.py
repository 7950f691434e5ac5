"""The native protocol: streams of appends, and subscriptions that are pushed."""
