"""A simulated hotel-booking environment, in which agents run live, with or without a gate.

hotel        the database and its tools; policy.md and pack.yaml go with it
tasks        what guests ask for, with gold
guest        the scripted user
scripted     a seeded agent with set rates of faults
model_agent  any OpenAI-compatible model as the agent
runner       one episode
experiment   tasks × trials × conditions
budget       an experiment's spending limit
comparison   the effect of each condition
"""
