"""Reviewed episodes, frozen with their human verdicts, to check evaluators against."""
