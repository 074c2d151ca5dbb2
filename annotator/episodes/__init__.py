"""Runs, episodes, domain packs and the transcript view."""
