"""Translates the OpenMessaging Benchmark's workload and driver files into spec fields."""
