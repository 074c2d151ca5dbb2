"""Editing domain packs, binding runs to them, and re-scoring what that changes."""
