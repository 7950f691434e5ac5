"""Making records and sending them on schedule, whatever the driver."""
