"""Reads agent episodes, scores them and compares raters. Nothing here imports Django."""
