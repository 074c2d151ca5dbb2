"""Infer the sections of a starter pack from episodes, with no model.

sources    where tool results keep records, and which field identifies each
tables     the sources that describe the records that writes refer to
sections   the ledger, the facts, the clock and the generic rules to drop
"""
