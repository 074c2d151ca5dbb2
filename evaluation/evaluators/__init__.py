"""Evaluators: each is a function from an episode to a verdict."""
