"""Accounts, projects, members, invitations and tokens."""
