"""Align a judge with human labels, and score its drafts."""
