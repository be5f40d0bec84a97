# From the top of the checkout: docker build -f deploy/Dockerfile -t refund-desk .
FROM python:3.13-slim-trixie

# PostgreSQL 17: the embedded server, and pg_dump and psql for backups.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 refund-desk \
    && install -d -o refund-desk -m 700 /var/lib/refund-desk

WORKDIR /src
COPY requirements.txt ./
RUN pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY refunds refunds
COPY reconciliation reconciliation
COPY templates templates
COPY static static
RUN pip install --no-cache-dir --no-deps .

USER refund-desk
ENV REFUND_DESK_HOME=/var/lib/refund-desk
WORKDIR /var/lib/refund-desk
VOLUME /var/lib/refund-desk
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["refund-desk"]
CMD ["serve", "--host", "0.0.0.0"]
