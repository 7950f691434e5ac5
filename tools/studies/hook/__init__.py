"""On PYTHONPATH only for the processes whose writes a study changes."""
