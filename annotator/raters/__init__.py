"""The table of episodes by raters, and the filter that selects from it."""
