"""`verify` finds what someone with full rights on the database changed behind the desk's back."""

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction

from reconciliation.verify import invariants
from reconciliation.verify.invariants import find_breaches
from refunds.models import Case
from refunds.services import approving, cases
from tests.faults.matrix import retry
from tests.support.inbound import sweep


def of(reference, column="refund_id"):
    cast = "::text" if column == "subject" else ""
    return f"{column} = (SELECT id{cast} FROM refunds_refund WHERE reference = '{reference}')"


CHAIN = of("paid", "subject")
LAST = "number = (SELECT audit_length FROM refunds_refund WHERE reference = 'paid')"
# What is done, and words of the breach that must be reported.
TAMPERING = {
    "an audit entry edited": (
        f"UPDATE refunds_auditentry SET actor = 'someone' WHERE {CHAIN} AND number = 2",
        "paid has an audit entry (2) that was edited",
    ),
    "an audit entry removed": (
        f"DELETE FROM refunds_auditentry WHERE {CHAIN} AND number = 2",
        "paid has lost audit entry 2",
    ),
    "a chain cut from the end": (
        f"DELETE FROM refunds_auditentry WHERE {CHAIN} AND {LAST}",
        "paid has an audit chain that was cut short",
    ),
    "a chain cut from the end, and its head moved to match": (
        f"""DELETE FROM refunds_auditentry WHERE {CHAIN} AND {LAST};
        UPDATE refunds_refund SET audit_length = audit_length - 1, audit_hash = (
            SELECT hash FROM refunds_auditentry WHERE {CHAIN} ORDER BY number DESC LIMIT 1
        ) WHERE reference = 'paid'""",
        "paid has an audit chain that was cut short",
    ),
    "a whole chain removed": (
        f"DELETE FROM refunds_auditentry WHERE {CHAIN}",
        "paid has an audit chain that was cut short",
    ),
    "a config change removed": (
        "DELETE FROM refunds_auditentry WHERE subject = 'config:desk'",
        "config:desk has an audit chain that was cut short",
    ),
    "a system chain's head removed": (
        "DELETE FROM refunds_systemtrail WHERE subject = 'config:desk'",
        "config:desk has audit entries, but its record is gone",
    ),
    "a refund removed": (
        "DELETE FROM refunds_refund WHERE reference = 'waiting'",
        "has audit entries, but its record is gone",
    ),
    "an amount changed": (
        "UPDATE refunds_refund SET amount_minor = 1 WHERE reference = 'waiting'",
        "waiting differs from its audit chain in amount_minor",
    ),
    "a state changed": (
        "UPDATE refunds_refund SET state = 'approved' WHERE reference = 'waiting'",
        "waiting differs from its audit chain in state",
    ),
    "an approval removed": (
        f"DELETE FROM refunds_approval WHERE {of('paid')}",
        "paid was sent, or is about to be, without its approvals",
    ),
    "an approval given to the requester": (
        f"""UPDATE refunds_approval SET approver_id = (SELECT min(requested_by_id)
            FROM refunds_refund) WHERE {of("paid")}""",
        "paid was sent, or is about to be, without its approvals",
    ),
    "an approval removed from a refund that was never sent": (
        f"DELETE FROM refunds_approval WHERE {of('cancelled')}",
        "cancelled has lost or gained the record of a decision",
    ),
    "an attempt removed": (
        f"DELETE FROM refunds_attempt WHERE {of('paid')}",
        "paid has lost the record of an attempt",
    ),
    "a replay changed": (
        f"UPDATE refunds_attempt SET body = 'amount=1' WHERE {of('replayed')} AND is_replay",
        "replayed was replayed with another request",
    ),
    "a second provider refund": (
        f"UPDATE refunds_providerrefund SET {of('paid')} WHERE refund_id IS NULL",
        "paid has 2 refunds at the provider, and no case",
    ),
    "the evidence of success removed": (
        f"DELETE FROM refunds_providerrefund WHERE {of('paid')}",
        "paid is succeeded with no provider refund that shows it",
    ),
    "doubt turned into failure": (
        "UPDATE refunds_refund SET state = 'failed' WHERE reference = 'unknown'",
        "unknown is failed, although it may have been made",
    ),
    "an unknown refund's case removed": (
        f"DELETE FROM refunds_case WHERE {of('unknown')}",
        "unknown is unknown with no work scheduled, or no open case",
    ),
    "a failed refund's case removed": (
        f"DELETE FROM refunds_case WHERE {of('failed')}",
        "failed failed, and no case says that the customer is owed",
    ),
    "a payment made smaller": (
        "UPDATE refunds_payment SET captured_minor = 1",
        "is refunded past its amount",
    ),
    "a journal entry removed": (
        f"DELETE FROM refunds_journalentry WHERE {of('paid')}",
        "paid is succeeded, and its journal does not add up",
    ),
    "a journal entry's amount changed": (
        f"UPDATE refunds_journalentry SET amount_minor = 1 WHERE {of('paid')}",
        "paid is succeeded, and its journal does not add up",
    ),
    "an outside refund's journal entry removed": (
        "DELETE FROM refunds_journalentry WHERE refund_id IS NULL",
        "has journal entries that do not add up to what was accepted",
    ),
    "one provider refund booked under two accounts": (
        """CREATE TEMP TABLE name AS SELECT * FROM refunds_account;
        UPDATE name SET name = 'again';
        INSERT INTO refunds_account SELECT * FROM name;
        UPDATE refunds_providerrefund SET account_id = 'again', provider_id = (
            SELECT provider_refund_id FROM refunds_refund WHERE reference = 'paid'
        ) WHERE refund_id IS NULL""",
        "is booked under more than one account",
    ),
    "a fee that no report shows": (
        f"UPDATE refunds_journalentry SET kind = 'fee' WHERE {of('paid')} AND kind = 'refund'",
        "has fees or exchange booked otherwise than its report rows give",
    ),
    "entries beside a provider's own ledger": (
        "UPDATE refunds_account SET provider = 'fragment'",
        "is booked beside its provider's own ledger",
    ),
    "a case's copy of its balance changed": (
        f"UPDATE refunds_case SET outstanding_minor = 1 WHERE {of('unknown')}",
        "unknown has an open case that shows another balance",
    ),
    "a balance removed": ("DELETE FROM refunds_balance", "paid has no balance"),
    "a debt taken out of the books": (
        f"DELETE FROM refunds_journalentry WHERE {of('failed')}",
        "failed has a balance that the payable and receivable do not equal",
    ),
    "an event removed": (
        f"DELETE FROM refunds_event WHERE {of('paid')} AND state = 'succeeded'",
        "paid has no event for its state",
    ),
}


@pytest.fixture
def history(desk):
    paid = desk.sent(reference="paid")
    desk.provider.add_outside_refund(paid.payment_reference, 5_00)
    sweep(desk)
    cases.close_case(case_id=Case.objects.get().pk, actor=desk.cast.operator)
    retry(desk, desk.sent(reference="replayed", fault="lost_request"))
    desk.sent(reference="failed", fault="refuse")
    desk.sent(reference="unknown", fault="lost_request")
    desk.request(reference="waiting")
    cancelled = desk.approved(reference="cancelled")
    approving.cancel_refund(refund_id=cancelled.pk, actor=desk.cast.operator)
    connection.check_constraints()


def tamper(statement):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # No trigger fires.
        cursor.execute(statement)


def test_each_kind_of_tampering_is_found_and_each_check_can_fail(history, subtests):
    assert list(find_breaches()) == []
    checks_that_failed = set()
    for what, (statement, words) in TAMPERING.items():
        with subtests.test(what), transaction.atomic():
            tamper(statement)
            assert words in "\n".join(map(str, find_breaches()))
            with connection.cursor() as cursor:
                for check in set(invariants._CHECKS) - checks_that_failed:
                    unbooked = ["stripe"] if "fragment" in statement else []
                    cursor.execute(check[1], {"unbooked": unbooked})
                    checks_that_failed |= {check} if cursor.fetchone() else set()
            transaction.set_rollback(True)

    assert checks_that_failed == set(invariants._CHECKS)


def test_the_command_says_what_it_found(history, capsys):
    call_command("verify")
    assert "All eight promises hold" in capsys.readouterr().out

    tamper(TAMPERING["an audit entry edited"][0])
    with pytest.raises(CommandError, match="Found 1 breach"):
        call_command("verify")
    assert capsys.readouterr().out.startswith("On the record: paid has an audit entry (2)")


def test_the_database_refuses_such_changes_while_its_triggers_are_on(history):
    for what in ("an audit entry edited", "an amount changed", "an approval removed"):
        with pytest.raises(DatabaseError, match="pgtrigger"), transaction.atomic():
            connection.cursor().execute(TAMPERING[what][0])
