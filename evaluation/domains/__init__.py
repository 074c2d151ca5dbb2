"""Domain packs: which tools write, which facts to track, and the rules over them."""
