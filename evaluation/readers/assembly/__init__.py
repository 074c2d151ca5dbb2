"""Assembles spans into conversations, for files and for received spans."""
