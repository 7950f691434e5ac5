"""The native protocol: streams of appends, and subscriptions that the broker pushes."""
