"""Evaluators made of other evaluators, as pure functions of their members' verdicts.

hybrid    fails when any member fails
cascade   calls a judge only for episodes that a first stage leaves undecided
router    learns which first-stage verdicts to trust
costs     cost totals, and a cascade's break-even volume
"""
