"""The formats of API keys and tokens, as patterns that are valid in both `re` and RE2."""

# Services whose names qualify a credential's, as in `stripe_key` or `github_token`.
SERVICE_NAMES = (
    "anthropic|aws|azure|cohere|datadog|deepseek|gcp|gemini|github|gitlab|google|groq|langfuse"
    "|langsmith|mistral|open_?ai|open_?router|pinecone|sendgrid|slack|stripe|twilio"
)

TOKEN_FORMATS = (
    # OpenAI, Anthropic, OpenRouter, Langfuse, xAI, Groq, LangSmith, Google, a JWT
    r"(sk-|xai-|gsk_|lsv2_|AIza|GOCSPX-|ya29\.|eyJ)[\w.-]{12,}",
    r"([sr]k_(live|test|prod)_|whsec_)[\w+/=]{8,}",  # Stripe, Clerk
    r"(gh[oprsu]_|github_pat_|gl(pat|dt|rt|ptt|cbt|oas)-)[\w.-]{12,}",  # GitHub, GitLab
    r"(xox[abeprs][-.]|xapp-)[\w.-]{12,}",  # Slack
    r"(AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{12,}|ABSK[\w+/=]{40,}",  # AWS
    # Hugging Face, npm, Replicate, Shopify, DigitalOcean, Linear, Notion, Supabase, ElevenLabs
    r"(hf|npm|r8|shp(at|ca|pa|ss)|do[opr]_v1|lin_api|ntn|secret|sbp|sk)_[A-Za-z0-9]{20,}[\w-]*",
    # PyPI, Docker, Perplexity, NVIDIA, Tavily, Pinecone, Grafana, Sentry, Atlassian, Square
    r"(pypi-Ag|dckr_pat_|pplx-|nvapi-|tvly-|pcsk_|gl(sa|c)_|sntry[su]_|ATATT|sq0(atp|csp)-)"
    r"[\w=+/-]{20,}",
    r"(sb_secret_|hv[bs]\.|dp\.(pt|st|sa)\.|PMAK-|xkeysib-|1//0)[\w.-]{20,}",  # Vault, Doppler, …
    r"SG\.[\w-]{16,}\.[\w-]{16,}",  # SendGrid
    r"(SK|dapi|key-)[0-9a-f]{32}\b",  # Twilio, Databricks, Mailgun
    r"(bot)?\d{8,10}:AA[\w-]{30,}",  # Telegram
    r"dis_[\w-]{43}",  # Dissensus
    r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
    r"[Bb]earer\s+[\w.~+/=-]{8,}|Basic\s+[\w+/=]{16,}",
)
