"""The least that a refund takes, shared by the floor and the peers. Its key is stable."""

import os
import ssl
import threading
from functools import cache

import httpx
import psycopg

DATABASE_URL = os.environ["DATABASE_URL"]
_mine = threading.local()
_tls = cache(ssl.create_default_context)


def create_tables():
    database().execute(
        "CREATE TABLE wanted (payment text PRIMARY KEY);"
        "CREATE TABLE attempt (id bigserial PRIMARY KEY, payment text);"
        "CREATE TABLE outcome (payment text PRIMARY KEY, refund text)"
    )


def database():
    if not hasattr(_mine, "database"):
        _mine.database = psycopg.connect(DATABASE_URL, autocommit=True)
    return _mine.database


def provider():
    """One client a thread: a shared pool would scan all of its connections on every call."""
    if not hasattr(_mine, "provider"):
        _mine.provider = httpx.Client(
            base_url=os.environ["PROVIDER_URL"],
            headers={"Authorization": f"Bearer {os.environ['PROVIDER_KEY']}"},
            verify=_tls(),
            trust_env=False,
        )
    return _mine.provider


def want(payments):
    database().execute("INSERT INTO wanted SELECT unnest(%s::text[])", [payments])


def unfinished():
    left = "SELECT (SELECT count(*) FROM wanted) - (SELECT count(*) FROM outcome)"
    return database().execute(left).fetchone()[0]


def check(payment):
    """The id of our refund, if the provider has it already."""
    expand = {"expand[]": "latest_charge.refunds"}
    intent = provider().get(f"/v1/payment_intents/{payment}", params=expand)
    listed = intent.raise_for_status().json()["latest_charge"]["refunds"]["data"]
    return listed[0]["id"] if listed else None


def send(payment):
    form = {"payment_intent": payment, "amount": 10_00, "metadata[refund_desk_key]": payment}
    reply = provider().post("/v1/refunds", data=form, headers={"Idempotency-Key": payment})
    return reply.raise_for_status().json()["id"]


def commit_attempt(payment):
    database().execute("INSERT INTO attempt (payment) VALUES (%s)", [payment])


def commit_outcome(payment, refund):
    statement = "INSERT INTO outcome VALUES (%s, %s) ON CONFLICT DO NOTHING"
    database().execute(statement, [payment, refund])


def refund(payment):
    made = check(payment)
    if made is None:
        commit_attempt(payment)
        made = send(payment)
    commit_outcome(payment, made)
