"""The true failure rate over time."""
