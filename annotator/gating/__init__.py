"""Gate checks, replay and sandbox simulations."""
