"""Dashboards and reports, grouped by topic.

A topic (`accuracy`, `annotators`, `runs`, `slices`, `verdicts`) holds its metrics, findings and
sections. `report` caches the metrics of one selection, and `contents` orders what is shown.
"""
