"""Monitoring: daily rates, alerts, and suites that test evaluators against human verdicts."""
