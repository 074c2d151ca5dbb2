"""Draft a pack's rules from a policy, with a model.

policy     the policy as numbered sentences
rules      a drafted rule, and its text in a pack
samples    redacted calls that show the model each tool's fields
prompts    the requests for new rules and for repairs
checking   compiles and tests a rule, and replays it on episodes
rounds     the state of a draft: its rules, and its pending requests
"""
