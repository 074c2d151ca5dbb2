"""Each run's pass rates, their correction by labels, and the ranking of runs."""
