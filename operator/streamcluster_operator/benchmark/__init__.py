"""A StreamBenchmark: one Job, made once, whose outcome lands in the status."""
