"""The agent's failure modes: their sources, ranking and editing, and a model's proposals."""
