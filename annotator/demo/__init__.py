"""A demo project of simulated episodes, verdicts and labels."""
