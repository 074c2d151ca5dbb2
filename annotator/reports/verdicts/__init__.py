"""Summaries of the evaluators' verdicts, which need no reference."""
