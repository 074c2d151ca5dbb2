"""Draft rules with a model: `planning` estimates and starts a job, `running` runs it, and
`reviewing` shows and accepts its rules.
"""
