"""Saved tool schemas, which scoring reads, and drift in what the tools return."""
