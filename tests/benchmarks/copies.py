"""Fills a database quickly: the desk makes a few real refunds, and SQL copies all their rows.

Copy number `n` has the id UUID(int=n), the reference "copy-n" and the payment "pi_n". Its audit
entries keep the original's hashes, so `verify` would refuse them.
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import django
from django.apps import apps
from django.conf import settings
from django.db import connection, connections

from refunds.simulator import Simulator


def uuid_of(number):
    return f"lpad(to_hex({number}), 32, '0')::uuid"


REFERENCES = dict.fromkeys(("reference", "folded_reference"), "'copy-' || n")
SUBJECT = {"subject": f"{uuid_of('n')}::text"}
# The tables, slowest first, with the columns that must differ from copy to copy.
TABLES = {
    "auditentry": SUBJECT,
    "refundsearchentry": {},
    "refund": REFERENCES | {"key": "'copy-' || n", "payment_reference": "'pi_' || n"},
    "event": {"position": "n * 32 + place"},
    "observation": {},
    "journalentry": {},
    "providerrefund": {"provider_id": "'re_' || n || '_' || place"},
    "attempt": {},
    "payment": {"provider_id": "'pi_' || n", "other_id": "original.other_id || n"},
    "approval": {},
    "balance": REFERENCES,
    "case": SUBJECT | {"debt": "CASE WHEN original.debt = '' THEN '' ELSE 'copy-' || n END"},
    "adjustment": {},
    "finding": {},
}
PLAIN_INDEXES = """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = %s::regclass AND NOT indisunique"""
WHILE_BUILDING = {
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "max_wal_size": "4GB",
}


@dataclass
class Copies:
    """Of one refund, which must be alone on its payment.

    The strings are SQL. They can use `n`, and in `changes` also `original`, the row being copied.
    """

    refund: object
    numbers: range
    where: str = "true"  # Which of those numbers.
    when: str = "now()"  # When the copy was requested. Its other times move along.
    everywhere: dict = field(default_factory=dict)  # Column to value, in each table that has it.
    changes: dict = field(default_factory=dict)  # Table to column to value.
    tables: tuple = tuple(TABLES)

    def originals(self, table):
        """The ids of the refund's rows there, in order."""
        rows = apps.get_model("refunds", table).objects.order_by("pk")
        match table:
            case "refund":
                rows = rows.filter(pk=self.refund.pk)
            case "auditentry":
                rows = rows.filter(subject=str(self.refund.pk))
            case "payment":
                rows = rows.filter(refunds=self.refund)
            case "providerrefund" | "case":
                rows = rows.filter(payment__refunds=self.refund)
            case "observation":  # Those of an outside refund name no refund.
                seen = self.refund.payment.provider_refunds.values("observation")
                rows = rows.filter(refund=self.refund) | rows.filter(pk__in=seen)
            case _:
                rows = rows.filter(refund=self.refund)
        return [str(pk) for pk in rows.values_list("pk", flat=True)]

    def value_of(self, column):
        original = f'original."{column.column}"'
        target = column.related_model._meta.model_name if column.is_relation else None
        if column.primary_key and not target:
            target = column.model._meta.model_name
        if target == "refund":
            return f"CASE WHEN {original} IS NOT NULL THEN {uuid_of('n')} END"
        if target in ("auditentry", "event"):  # Far beyond what their sequences will give.
            return "1e12::bigint + n * 32 + place"
        if target in TABLES:
            place = f"array_position(ARRAY{self.originals(target)}::uuid[], {original})"
            return uuid_of(f"n * 32 + {place}")
        if column.get_internal_type() == "DateTimeField":
            return f"requested + ({original} - '{self.refund.created_at}'::timestamptz)"
        return "requested" if column.get_internal_type() == "DateField" else original

    def statement(self, table):
        """None if there is nothing to copy."""
        if table not in self.tables or not (ids := self.originals(table)):
            return None
        meta = apps.get_model("refunds", table)._meta
        given = TABLES[table] | self.everywhere | self.changes.get(table, {})
        values = {
            f'"{column.column}"': given.get(column.column) or self.value_of(column)
            for column in meta.concrete_fields
        }
        first, last, step = self.numbers[0], self.numbers[-1], self.numbers.step
        return f"""WITH original AS MATERIALIZED (
                SELECT *, row_number() OVER (ORDER BY {meta.pk.column}) AS place
                FROM {meta.db_table} WHERE {meta.pk.column} IN ('{"', '".join(ids)}'))
            INSERT INTO {meta.db_table} ({", ".join(values)}) SELECT {", ".join(values.values())}
            FROM (SELECT n, {self.when} AS requested FROM generate_series({first}, {last}, {step}) n
                WHERE {self.where} OFFSET 0) numbers,
            LATERAL (SELECT * FROM original WHERE n IS NOT NULL OFFSET 0) original"""


def fill(database, table, statements):
    table = apps.get_model("refunds", table)._meta.db_table
    with closing(database.copy()) as own, own.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")  # No triggers or foreign keys.
        cursor.execute("SET maintenance_work_mem = '1GB'; SET max_parallel_maintenance_workers = 0")
        cursor.execute("SET work_mem = '64MB'; SET statement_timeout = 0")
        cursor.execute(PLAIN_INDEXES, [table])
        indexes = dict(cursor.fetchall())  # Quicker to build afterwards.
        for index in indexes:
            cursor.execute(f"DROP INDEX {index}")
        for statement in statements:
            cursor.execute(statement)
        cursor.execute(f"VACUUM {table}")
        for definition in indexes.values():
            cursor.execute(definition)


@contextmanager
def without_durability():
    """Only for the build, in a cluster that is thrown away."""
    with connection.cursor() as cursor:
        for name, value in WHILE_BUILDING.items():
            cursor.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        cursor.execute("SELECT pg_reload_conf()")
        yield
        cursor.execute("CHECKPOINT")
        for name in WHILE_BUILDING:
            cursor.execute(f"ALTER SYSTEM RESET {name}")
        cursor.execute("SELECT pg_reload_conf()")


def insert(*copies):
    """Into the default database, two tables at a time."""
    database = connections["default"]
    work = {table: [sql for each in copies if (sql := each.statement(table))] for table in TABLES}
    with without_durability(), ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(fill, database, table, work[table]) for table in work if work[table]]
        for job in jobs:
            job.result()
        database.cursor().execute("ANALYZE")


@contextmanager
def scratch_desk():
    """A desk on the simulator, in a home of its own, with three Stripe accounts.

    Django is set up here, so import models only inside the block.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, Simulator() as simulator:
        os.environ.pop("DATABASE_URL", None)
        os.environ["REFUND_DESK_HOME"] = home
        os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"
        django.setup()
        from refunds import clock
        from refunds.project.schema import prepare_database
        from tests.support.desk import Desk, make_cast

        prepare_database()
        real_time = SimpleNamespace(now=clock.now, advance=lambda: None)
        desk = Desk(simulator=simulator, clock=real_time, cast=make_cast(), provider_name="stripe")
        for name in ("second", "rare"):
            desk.add_account(name, simulator.provider("stripe", name))
        settings.SECOND_FACTOR_REQUIRED = False
        yield desk
