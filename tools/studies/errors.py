class StudyError(Exception):
    """A study could not be made, or did not measure what it set out to."""
