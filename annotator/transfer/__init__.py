"""Imports, exports and releases."""
