import io
from dataclasses import astuple
from datetime import date, timedelta
from itertools import permutations

import pytest
from django.core.management import CommandError, call_command

from reconciliation import tasks as jobs
from reconciliation.close.closing import figures_of
from reconciliation.close.period import Period
from reconciliation.models import Report, ReportRow
from reconciliation.reports import matching, queries, staging
from reconciliation.reports.formats import providers_with_reports
from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.domain.evidence import Source
from refunds.domain.identity import derive_key
from refunds.models import Account, AuditEntry, Case, JournalEntry, Observation, ProviderRefund
from refunds.project.management.commands import import_report
from refunds.services import accounts, cases, findings, lookups
from tests.admin.conftest import Visitor
from tests.reports import files

on_adyen = pytest.mark.parametrize("provider_name", ["adyen"])
on_each = pytest.mark.parametrize("provider_name", providers_with_reports())
DAY = timedelta(days=1)
MARCH = (date(2026, 3, 1), date(2026, 3, 31))


@pytest.fixture(autouse=True)
def the_promises_hold(desk):
    yield
    assert not list(find_breaches())


def reported(account, currency):
    """What March's close takes the provider to have refunded, less what came back."""
    figures = figures_of(Account.objects.get(pk=account), Period(*MARCH))
    return next(each.provider.minor for each in figures.tie_out if each.desk.currency == currency)


def tally(report):
    """Matched, unmatched, waiting, not a refund."""
    return astuple(queries.tally(report))


def journal(figure="amount_minor"):
    entries = JournalEntry.objects.filter(kind__in=("refund", "reversal")).order_by("pk")
    return list(entries.values_list("kind", figure))


def records():
    tables = (ReportRow, Case, JournalEntry, Observation, ProviderRefund)
    return [list(table.objects.order_by("pk").values()) for table in tables]


def row_of(desk, refund, *kind, **changes):
    [made] = desk.at_provider(refund)
    fields = {"id": made.id, "payment": refund.payment_reference, "key": refund.key, **changes}
    if desk.account == "adyen":
        merchant = desk.provider.account_config()["merchant_account"]
        return files.adyen_row(desk.clock.now(), *kind, merchant=merchant, **fields)
    return files.stripe_row(desk.clock.now(), *kind, **fields)


@on_each
def test_a_row_settles_an_unknown_refund_by_its_marker(desk, load):
    refund = desk.sent(fault="lost_reply")
    assert refund.state == "unknown"

    report = load()

    assert desk.state(refund) == "succeeded"
    assert [made.id for made in desk.at_provider(refund)] == [refund.provider_refund_id]
    assert (tally(report), journal()) == ((1, 0, 0, 1), [("refund", 10000)])
    assert desk.open_cases() == []
    assert Observation.objects.filter(refund=refund, source=Source.REPORT).count() == 1
    stored, imported = AuditEntry.objects.filter(subject=f"report:{report.pk}").order_by("number")
    assert (stored.actor, imported.after["matched"]) == ("operator", 1)


@on_each
def test_the_same_rows_again_or_in_an_overlapping_file_change_nothing(desk, load):
    desk.sent(fault="lost_reply")
    desk.provider.add_outside_refund(desk.payment(), 500)
    load()
    before = records()

    again = load(name="copy.csv")
    desk.payment()
    overlapping = load()

    assert records() == before
    assert (again.new_rows, overlapping.new_rows) == (0, 0)
    assert (tally(again), tally(overlapping)) == ((1, 1, 0, 2), (1, 1, 0, 3))
    assert reported(desk.account, "USD") == 10500


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_a_row_shows_a_late_failure_on_the_providers_date(desk, load):
    refund = desk.sent(fault="lost_reply")
    desk.clock.advance(days=25)
    desk.provider.fail(desk.at_provider(refund)[0].id)

    load()

    assert (desk.state(refund), desk.open_cases()) == ("failed", ["late_failure"])
    entries = journal("happened_on")
    assert entries == [("refund", date(2026, 3, 10)), ("reversal", date(2026, 4, 4))]
    assert reported(desk.account, "USD") == 10000


@pytest.mark.parametrize("order", list(permutations(["lookup", "refund", "refund_failure"])))
def test_any_order_of_files_and_lookups_ends_with_the_providers_books(desk, load, order):
    refund = desk.sent(fault="lost_reply")
    desk.provider.fail(desk.at_provider(refund)[0].id)
    for step in order:
        if step == "lookup":
            lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
        else:
            load(files.stripe(row_of(desk, refund, step)))

    assert desk.state(refund) == "failed"
    assert journal() in ([], [("refund", 10000), ("reversal", 10000)])
    assert desk.open_cases() in (["failed"], ["late_failure"])
    assert set(ReportRow.objects.values_list("outcome", flat=True)) == {"matched"}


def test_an_equal_amount_on_the_same_payment_is_no_match(desk, load):
    refund = desk.sent(fault="lost_reply")

    report = load(files.stripe(row_of(desk, refund, key="")))

    assert (desk.state(refund), tally(report)) == ("unknown", (0, 1, 0, 0))
    assert journal() == []
    assert "unmatched_report_row" in desk.open_cases()

    lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
    jobs.end_agreed_cases()

    assert (desk.state(refund), tally(report)) == ("succeeded", (1, 0, 0, 0))
    assert (desk.open_cases(), journal()) == ([], [("refund", 10000)])


def test_a_row_without_a_marker_is_booked_once_it_proves_not_to_be_ours(desk, load):
    refund = desk.sent(fault="lost_reply")
    load(files.stripe(row_of(desk, refund, id="re_theirs", key="")))
    assert journal() == []
    row = ProviderRefund.objects.get(provider_id="re_theirs")
    assert "it is not booked yet" in Visitor(desk.cast.operator).get("outside_refund", row.pk).words

    load(files.stripe(row_of(desk, refund)))

    assert journal() == [("refund", 10000)] * 2


def test_a_later_file_that_has_the_marker_completes_the_row(desk, load):
    refund = desk.sent(fault="lost_reply")
    load(files.stripe(row_of(desk, refund, key="", payment="")))
    assert desk.open_cases() == ["unknown", "unmatched_report_row"]

    load(files.stripe(row_of(desk, refund)))

    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
    assert ReportRow.objects.count() == 1


def test_a_refund_that_only_a_report_shows_has_one_case_and_is_booked_once(desk, load):
    desk.provider.add_outside_refund(desk.payment(), 2000)
    load()
    assert (desk.open_cases(), journal()) == (["unmatched_report_row"], [("refund", 2000)])

    cases.close_case(case_id=Case.objects.get().pk, actor=desk.cast.operator)
    load()
    jobs.review_everything()

    assert (desk.open_cases(), journal()) == ([], [("refund", 2000)])


def test_another_amount_is_a_mismatch_until_a_corrected_file_comes(desk, load):
    refund = desk.sent()

    report = load(files.stripe(row_of(desk, refund, amount="10.00")))

    assert (desk.open_cases(refund), tally(report)) == (["mismatch"], (0, 1, 0, 0))
    assert "$10.00" in Case.objects.get().summary
    load(files.stripe(row_of(desk, refund)))
    assert (desk.open_cases(), journal()) == ([], [("refund", 10000)])
    assert reported(desk.account, "USD") == 10000


@pytest.mark.parametrize("change", [{"amount": "10.00"}, {"payment": "pi_other"}])
def test_our_marker_with_other_terms_does_not_settle_a_refund(desk, load, change):
    refund = desk.sent(fault="lost_reply")

    report = load(files.stripe(row_of(desk, refund, **change)))

    assert (desk.state(refund), tally(report)) == ("unknown", (0, 1, 0, 0))
    assert desk.open_cases() == ["held", "mismatch", "unknown"]


def test_a_second_refund_with_our_marker_is_a_duplicate(desk, load):
    refund = desk.sent()
    desk.provider.add_outside_refund(refund.payment_reference, 10000, marker=refund.key)
    load()
    assert desk.open_cases() == ["account", "duplicate"]


def test_stripes_row_does_not_finish_a_refund_that_lookups_show_as_pending(desk, load):
    refund = desk.sent(fault="stay_pending")
    report = load(files.stripe(row_of(desk, refund)))
    assert (desk.state(refund), tally(report), journal()) == ("pending", (1, 0, 0, 0), [])


def test_a_return_does_not_fail_a_refund_that_went_out_again(desk, load):
    refund = desk.sent()
    first, back = row_of(desk, refund), row_of(desk, refund, "refund_failure")

    report = load(files.stripe(first, back, first.replace("txn_", "txn_2")))

    assert (desk.state(refund), tally(report)) == ("succeeded", (3, 0, 0, 0))


def test_one_refund_debited_twice_is_a_mismatch(desk, load):
    refund = desk.sent()
    row = row_of(desk, refund)
    load(files.stripe(row, row.replace("txn_", "txn_2")))
    assert desk.open_cases() == ["mismatch"]


@on_adyen
@pytest.mark.parametrize(
    ("kind", "change"), [("RefundedReversed", {"id": "OTHER"}), ("RefundedSomehow", {})]
)
def test_a_doubtful_return_goes_to_a_person_and_fails_nothing(desk, load, kind, change):
    refund = desk.sent(currency="EUR")
    load(files.adyen(row_of(desk, refund), row_of(desk, refund, kind, **change)))
    assert (desk.state(refund), desk.open_cases()) == ("succeeded", ["mismatch"])


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_a_credit_of_unknown_meaning_is_settled_by_a_lookup(desk, load):
    refund = desk.sent()
    desk.provider.fail(refund.provider_refund_id)
    load()
    assert (desk.state(refund), desk.open_cases()) == ("succeeded", ["mismatch"])

    desk.work()
    jobs.end_agreed_cases()

    assert (desk.state(refund), desk.open_cases()) == ("failed", ["late_failure"])
    assert reported("paypal", "USD") == 0


@on_adyen
def test_a_row_overrules_a_finding_that_the_refund_was_not_made(desk, load):
    refund = desk.sent(fault="lost_reply")
    desk.clock.advance(days=8)
    finding = findings.record_finding(
        refund_id=refund.pk, actor=desk.cast.operator, outcome="not_made", evidence="Not seen"
    )
    findings.confirm_finding(finding_id=finding.pk, actor=desk.cast.second_operator)
    assert desk.state(refund) == "failed"

    load()

    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])


@pytest.mark.parametrize("provider_name", ["paypal"])
@pytest.mark.parametrize("amount", [1200, 120000])
def test_paypals_yen_match_at_either_scale(desk, load, amount):
    refund = desk.sent("1200", currency="JPY", payment=desk.payment("5000", "JPY"))
    now = desk.clock.now()
    row = files.paypal_row(now, id=refund.provider_refund_id, amount=amount, currency="JPY")
    for _ in range(2):
        assert tally(load(files.paypal(now, now, row))) == (1, 0, 0, 0)
    assert reported("paypal", "JPY") == 1200


def test_a_missing_row_is_a_case_only_once_the_reports_cover_its_time(desk, load):
    refund = desk.sent()
    sent_at, row = desk.clock.now(), row_of(desk, refund)
    desk.clock.advance(days=5)

    def other_rows(*days):
        return files.stripe(*(files.stripe_row(sent_at + n * DAY, "charge") for n in days))

    load(other_rows(-3, -1))
    load(other_rows(1, 3))
    assert desk.open_cases() == []
    assert queries.uncovered_days("stripe", date(2026, 3, 7), date(2026, 3, 13)) == [sent_at.date()]

    load(files.stripe(), days=(sent_at.date(), sent_at.date()))
    assert (desk.state(refund), desk.open_cases(refund)) == ("succeeded", ["missing_from_report"])
    assert len(queries.coverage("stripe")) == 1

    load(files.stripe(row))
    assert desk.open_cases() == []


def test_a_missing_row_never_fails_an_unknown_refund(desk, load):
    refund = desk.sent(fault="lost_request")
    desk.clock.advance(days=30)
    load(days=MARCH)
    assert (desk.state(refund), desk.open_cases()) == ("unknown", ["unknown"])


def test_a_missing_row_that_people_have_reviewed_stays_closed(desk, load):
    desk.sent()
    desk.clock.advance(days=30)
    load(files.stripe(), days=MARCH)
    cases.close_case(case_id=Case.objects.get().pk, actor=desk.cast.operator)
    jobs.review_everything()
    assert desk.open_cases() == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text, row: text + row[:40], "Line 3: The file looks cut off"),
        (
            lambda text, row: text + row.replace("100.00", "1.00") + "\n",
            "Line 3: It repeats line 2",
        ),
        (lambda text, row: files.adyen(), "is the Adyen settlement"),
        (lambda text, row: files.stripe(), "has no rows"),
    ],
)
def test_a_bad_file_stores_nothing(desk, load, monkeypatch, spoil, message):
    monkeypatch.setattr(staging, "BATCH_ROWS", 1)
    refund = desk.sent(fault="lost_reply")
    row, before = row_of(desk, refund), records()

    with pytest.raises(InvalidInput, match=message):
        load(spoil(files.stripe(row), row))

    assert (records(), Report.objects.count()) == (before, 0)


@pytest.mark.parametrize("finisher", ["the worker", "the same import"])
def test_an_interrupted_import_can_be_finished(desk, load, monkeypatch, finisher):
    monkeypatch.setattr(matching, "COMMIT_ROWS", 1)
    refunds = [desk.sent(fault="lost_reply") for _ in range(2)]

    def interrupt(report):
        if report.state == "matching":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(progress=interrupt)
    assert sorted(map(desk.state, refunds)) == ["succeeded", "unknown"]
    assert queries.coverage("stripe") == []

    jobs.import_waiting() if finisher == "the worker" else load()

    assert (journal(), desk.open_cases()) == ([("refund", 10000)] * 2, [])
    assert set(Report.objects.values_list("state", flat=True)) == {"imported"}


def test_a_flood_of_strangers_shares_one_case_and_hides_none_of_ours(desk, load, monkeypatch):
    monkeypatch.setattr(matching, "COMMIT_ROWS", 2)
    monkeypatch.setattr(matching, "MAX_OPEN_CASES", 2)
    long_ago = desk.clock.now() - 90 * DAY
    history = [files.stripe_row(long_ago, id=f"re_{n}", payment=f"pi_{n}") for n in range(9)]
    refund = desk.sent(fault="lost_reply")

    report = load(files.stripe(*history, row_of(desk, refund)))

    assert (desk.state(refund), tally(report)) == ("succeeded", (1, 9, 0, 0))
    assert desk.open_cases() == ["unmatched_report_row"] * 3
    assert ReportRow.objects.filter(outcome="unmatched", case__closed_at=None).count() == 9


@on_adyen
def test_reports_that_cover_the_time_since_a_backup_end_the_wait_after_a_restore(desk, load):
    payment = desk.payment()
    lost = desk.intent(payment=payment)
    backup_at = desk.clock.advance(hours=1)
    desk.clock.advance(hours=1)
    key = derive_key(payment_id=payment, reference=lost.reference, generation=1)
    desk.provider.add_outside_refund(payment, 10000, marker=key)
    accounts.pause_after_restore(backup_taken_at=backup_at)
    desk.clock.advance(days=5)  # Past the quiet period and the report lag.
    desk.payment()

    def resume():
        accounts.resume_account(name="adyen", actor=desk.cast.operator)

    load(desk.provider.settlement_report(backup_at, desk.clock.now()))
    with pytest.raises(Conflict):
        resume()
    whole = desk.provider.settlement_report(backup_at - DAY, desk.clock.now())
    load(whole.replace("Modification Merchant Reference", "Note"))
    with pytest.raises(Conflict):
        resume()
    load(whole)
    resume()

    again = desk.sent(payment=payment, reference=lost.reference)
    jobs.end_agreed_cases()
    assert (again.state, len(desk.at_provider(again)), desk.open_cases()) == ("succeeded", 1, [])


def test_another_accounts_report_stores_nothing(desk, load):
    other = desk.simulator.provider("stripe", "eu")
    desk.add_account("stripe-eu", other)
    desk.sent(account="stripe-eu", payment=other.add_payment(25000, "USD"))

    with pytest.raises(InvalidInput, match="refunds of the account stripe-eu"):
        load(other.settlement_report(MARCH[0], desk.clock.now()))

    assert not Report.objects.exists()


def test_only_an_operator_imports(desk, load):
    with pytest.raises(NotAllowed):
        load(actor=desk.cast.auditor)


def test_a_report_cannot_be_said_to_cover_the_future(desk, load):
    with pytest.raises(InvalidInput, match="a day to come"):
        load(files.stripe(), days=MARCH)


def test_the_command_accounts_for_every_row(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(import_report.Command, "prepares_database", False)
    monkeypatch.setattr(import_report, "PROGRESS_SECONDS", 0)
    path, out, now = tmp_path / "march.csv", io.StringIO(), desk.clock.now()
    with pytest.raises(CommandError, match="There is no file"):
        call_command("import_report", "stripe", path)
    rows = [row_of(desk, desk.sent()), files.stripe_row(now), files.stripe_row(now, "fee")]
    path.write_text(files.stripe(*rows))

    call_command("import_report", "stripe", path, "--days", "2026-03-01", "2026-03-09", stdout=out)

    assert "Reading: 100%" in out.getvalue()
    assert "2026-03-01 to 2026-03-09: 3 rows" in out.getvalue()
    assert "1 matched, 1 unmatched, 1 not a refund" in out.getvalue()
