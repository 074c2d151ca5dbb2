"""Views of the episode list and its tabs, and of the case page."""
