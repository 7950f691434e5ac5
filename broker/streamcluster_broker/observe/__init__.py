"""What a broker shows of itself: logs, metrics, health, and the machine that it runs on."""
