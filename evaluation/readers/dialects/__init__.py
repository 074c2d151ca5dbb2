"""Payloads: how an SDK or framework represents messages, calls, results and errors.

`producers` has one module for each dialect, and `base` defines their interface. The other modules
are the parsers that apply them.
"""
