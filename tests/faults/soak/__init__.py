"""Mixed real faults under continuous load: `python -m tests.faults.soak`."""
