"""A release: a frozen, checksummed bundle that data tools load and an installation restores."""
