"""LLM judge: a model as an evaluator.

request.build_requests      the exact requests, as JSON data
request.estimate_call       tokens and cost, before any call
judging.judge_episode       one verdict, from one call or from one for each write
"""
