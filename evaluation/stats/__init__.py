"""Statistics over a table of episodes by raters. An undefined statistic is None."""
