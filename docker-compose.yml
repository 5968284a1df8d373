# Put POSTGRES_PASSWORD in a file called .env beside this one, then: docker compose up -d
# To sign in: docker compose exec web monitor link

x-monitor: &monitor
  build: .
  pull_policy: build # otherwise `up` would go on running the old image after an upgrade
  init: true
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    db: { condition: service_healthy }
  environment:
    MONITOR_DATABASE_URL: postgresql://monitor@db/monitor
    PGPASSWORD: ${POSTGRES_PASSWORD:?put a long random POSTGRES_PASSWORD in .env}
    MONITOR_BASE_URL: ${MONITOR_BASE_URL:-http://localhost:8000}
    # Until you set a real server, mail goes no further than the catcher at http://localhost:8025.
    MONITOR_SMTP_URL: ${MONITOR_SMTP_URL:-smtp://mail:1025?tls=off}
    MONITOR_MAIL_FROM: ${MONITOR_MAIL_FROM:-monitor@localhost}
    MONITOR_WEBHOOK_ALLOW_HOSTS: ${MONITOR_WEBHOOK_ALLOW_HOSTS:-}
    MONITOR_TRUSTED_PROXY: ${MONITOR_TRUSTED_PROXY:-}

services:
  web:
    <<: *monitor
    command: [serve, --host, 0.0.0.0, --port, "8000", --no-worker, --no-link]
    ports: ["127.0.0.1:8000:8000"]
    # Commands run in this folder, so a backup made here outlives the container.
    volumes: ["home:/home/monitor"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 30s
      start_period: 30s

  worker:
    <<: *monitor
    command: [worker]
    healthcheck:
      test: [CMD, monitor, ready]
      interval: 1m
      start_period: 30s

  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: monitor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a long random POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, monitor]
      interval: 5s
      retries: 12

  mail:
    image: axllent/mailpit:v1.34
    restart: unless-stopped
    ports: ["127.0.0.1:8025:8025"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 30s

volumes:
  database:
  home:
