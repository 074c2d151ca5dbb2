x-app: &app
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://dissensus:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/dissensus
    REDIS_URL: redis://redis/0
    DISSENSUS_URL: ${DISSENSUS_URL:-http://127.0.0.1:8000}
    DISSENSUS_SECRET_KEY: ${DISSENSUS_SECRET_KEY:?set DISSENSUS_SECRET_KEY}
    DISSENSUS_TRACE_TIMEOUT: ${DISSENSUS_TRACE_TIMEOUT:-}
    DISSENSUS_OIDC_ISSUER:
    DISSENSUS_OIDC_CLIENT_ID:
    DISSENSUS_OIDC_CLIENT_SECRET:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *app
    command: [dissensus, serve, --host, 0.0.0.0, --port, "8000", --processes, "2", --no-worker]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')
      interval: 10s
      start_period: 60s

  worker:
    <<: *app
    command: [dissensus, worker]
    healthcheck:
      test: [CMD, dissensus, worker, --check]
      interval: 30s
      start_period: 60s

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: dissensus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dissensus]
      interval: 5s

  # It holds nothing that the database can't send again, so it has no volume.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data: {name: dissensus-data}
  postgres: {name: dissensus-postgres}
