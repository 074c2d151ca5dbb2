"""Evaluators, their versions and their verdicts."""
