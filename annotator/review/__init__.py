"""The episode list, the case page, and reviewers' diagnoses."""
