"""The dissensus command."""
