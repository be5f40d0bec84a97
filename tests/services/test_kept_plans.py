"""A connection keeps its plans while a migration runs beside it."""

import psycopg
from django.db import connection

from refunds.services.approving import cancel_refund


def test_a_column_of_another_type_fails_no_commit(desk, database_url):
    first, second = desk.request(), desk.request()
    cancel_refund(refund_id=first.pk, actor=desk.cast.operator)
    with connection.cursor() as cursor:
        cursor.execute("SELECT FROM pg_prepared_statements WHERE statement ~ 'refunds_account'")
        assert cursor.rowcount

    alter = "ALTER TABLE refunds_account ALTER COLUMN pause_reason TYPE {}"
    with psycopg.connect(database_url, autocommit=True) as migration:
        migration.execute(alter.format("varchar(9000)"))
        try:
            cancel_refund(refund_id=second.pk, actor=desk.cast.operator)
        finally:
            migration.execute(alter.format("text"))
            connection.close()

    assert desk.state(second) == "cancelled"
