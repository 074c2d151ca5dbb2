"""Live traffic: the OTLP receiver, assembly of its traces, and judging of new episodes."""
