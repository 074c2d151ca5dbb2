"""Reads and writes tables of verdicts and labels: CSV, TSV, JSON Lines and xlsx."""
