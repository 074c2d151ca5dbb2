"""Align a judge with human labels. Nothing here calls a model: the caller sends the requests.

splits       assign tasks to tuning, validation and holdout
cases        a disagreement as redacted text, and as an example
writing      the requests for guidelines, and their replies
candidates   build candidate specs, and choose one on validation
comparison   two versions' figures on the same labels, and the paired test
quotations   whether a guideline quotes an episode
"""
