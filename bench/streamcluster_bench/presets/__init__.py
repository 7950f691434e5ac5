"""The built-in workloads, one YAML file each, with the fields of a BenchmarkSpec."""
