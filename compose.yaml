# Postgres, a server, a worker, and a proxy that ends TLS. docs/deploy.md says how to start it.
name: forgetwell

x-forgetwell: &forgetwell
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s # longer than a server drains for
  environment:
    FORGETWELL_DATABASE_URL: postgresql://forgetwell:${POSTGRES_PASSWORD:?Put it in .env}@postgres/forgetwell
    FORGETWELL_MASTER_KEY: ${FORGETWELL_MASTER_KEY:?Put it in .env}
    FORGETWELL_OLD_MASTER_KEYS: ${FORGETWELL_OLD_MASTER_KEYS:-}
    FORGETWELL_LEDGER_URL: /data/ledger.jsonl
    # Docker's own networks. No port but the proxy's is published.
    FORGETWELL_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    FORGETWELL_PUBLIC_URL: https://${DOMAIN:-localhost}
  volumes:
    - ledger:/data
  depends_on:
    postgres:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 10s
    start_period: 60s

services:
  server:
    <<: *forgetwell
    command: [serve, --no-jobs]

  worker:
    <<: *forgetwell
    command: [worker, --port, "8000"]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    shm_size: 256m
    # A recycled log file would keep deleted bytes, and a logged statement or detail could quote a row.
    command: postgres -c wal_recycle=off -c log_min_error_statement=panic -c log_error_verbosity=terse -c jit=off
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put it in .env}
    configs:
      - source: owner
        target: /docker-entrypoint-initdb.d/owner.sql
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, forgetwell]
      interval: 2s
      start_period: 60s

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: caddy reverse-proxy --from ${DOMAIN:-localhost} --to server:8000
    ports: ["80:80", "443:443"]
    volumes:
      - certificates:/data

configs:
  owner: # Run once, on a new volume. The password opens only the owner; the superuser is for `docker compose exec`.
    content: |
      CREATE ROLE forgetwell LOGIN CREATEROLE PASSWORD '${POSTGRES_PASSWORD:?Put it in .env}';
      CREATE DATABASE forgetwell OWNER forgetwell;
      ALTER ROLE postgres PASSWORD NULL;
      \connect forgetwell
      CREATE EXTENSION vector;
      GRANT pg_checkpoint TO forgetwell;
      GRANT EXECUTE ON FUNCTION pg_switch_wal() TO forgetwell;

volumes:
  postgres:
  ledger:
  certificates:
