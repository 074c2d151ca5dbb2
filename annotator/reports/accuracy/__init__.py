"""How well each evaluator agrees with a reference."""
