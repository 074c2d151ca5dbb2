"""A client for OpenAI-compatible chat models, shared by judges, gates and agents.

providers   which endpoints the environment names
chat        requests as plain data, and replies
client      `get_client(provider).complete(body)`, with retries
errors      error kinds, and which of them are retryable
error_body  providers' error objects, normalised
completion  the response's wire format and token counts
prices      tokens and dollars
billing     the cost of one call, and budgets
json_reply  the JSON objects in a reply
runner      concurrent calls
"""
