# Beside this file, put config.toml (readable by user 10001) and a .env with POSTGRES_PASSWORD,
# REFUND_DESK_SECRET_KEY (each from `openssl rand -hex 32`) and the secrets that the config names.
name: refund-desk

services:
  desk:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    restart: unless-stopped
    stop_grace_period: 90s
    env_file: .env
    environment:
      DATABASE_URL: postgresql://desk:${POSTGRES_PASSWORD:?}@database/desk
      REFUND_DESK_SECRET_KEY: ${REFUND_DESK_SECRET_KEY:?}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - home:/var/lib/refund-desk
      - ./config.toml:/var/lib/refund-desk/config.toml:ro
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: desk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=desk]
      interval: 2s
      retries: 30

volumes:
  database:
  home:
