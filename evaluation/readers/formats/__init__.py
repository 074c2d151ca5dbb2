"""Containers: where a file keeps its records."""
