import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from django.db import connection, connections, transaction

from refunds.models import Event
from refunds.outbound import feed
from refunds.services import approving
from refunds.services.requesting import request_refund
from refunds.store.commit import commit
from tests.api.support import refusal


def in_own_connection(work):
    def run(*arguments):
        with closing(connections["default"]):
            return work(*arguments)

    return run


def test_each_event_shows_the_refund_as_it_was_then(api, desk):
    refund = desk.sent(fault="lost_reply")
    now = api.post("operator", f"refunds/{refund.pk}/lookup/").json()

    events = api.results("events/")

    states = ["awaiting_approval", "approved", "sending", "unknown", "succeeded"]
    assert [event["type"] for event in events] == [f"refund.{state}" for state in states]
    then = [event["data"] for event in events]
    assert [each["state"] for each in then] == states
    assert [len(each["approvals"]) for each in then] == [0, 1, 1, 1, 1]
    assert [bool(each["replay_until"]) for each in then] == [False, False, True, True, True]
    assert [bool(each["provider_refund_id"]) for each in then] == [False] * 4 + [True]
    assert then[-1].items() <= now.items()


def test_a_failure_and_a_rejection_carry_their_cause(api, desk):
    desk.sent("900.00")
    api.post("approver", f"refunds/{desk.request().pk}/reject/", note="Not ours")
    latest = {event["type"]: event["data"] for event in api.results("events/")}
    assert latest["refund.failed"]["failure"]
    assert latest["refund.rejected"]["approvals"][0]["note"] == "Not ours"


def test_an_approval_shows_although_its_clock_was_ahead(api, desk):
    desk.configure(approval={"tiers": [{"currency": "USD", "approvers": 2}]})
    refund = desk.request()
    desk.clock.advance(seconds=1)
    desk.approve(refund)
    desk.clock.advance(seconds=-1)
    desk.approve(refund, desk.cast.second_approver)
    assert len(api.results("events/")[-1]["data"]["approvals"]) == 2


def test_paging_gives_each_event_once_however_many_wait(api, desk, monkeypatch):
    monkeypatch.setattr(feed, "PLACED_AT_ONCE", 3)
    desk.sent(), desk.sent()
    seen, page = [], {"next": "events/?limit=2"}
    while page["next"]:
        page = api.get(page["next"]).json()
        seen += [event["id"] for event in page["results"]]
    assert seen == sorted(set(seen), key=int) == api.ids("events/")
    assert len(seen) == 8
    assert api.ids("events/", after=seen[-1]) == []
    for bad in ("x", "-1", "9" * 30):
        assert refusal(api.get("events/", after=bad))[::2] == (400, "after")


def test_an_event_that_commits_late_is_not_skipped(transactional_db, api, desk):
    slow, quick = desk.request(), desk.request()
    cursor = api.ids("events/")[-1]
    written, may_commit = threading.Event(), threading.Event()

    def reject(refund):
        rejecting = {"actor": desk.cast.approver, "note": ""}
        commit(lambda unit: approving.add_rejection(unit, unit.refund(refund.pk), **rejecting))

    @in_own_connection
    def reject_slowly():
        with transaction.atomic():
            reject(slow)
            written.set()
            may_commit.wait(60)

    with ThreadPoolExecutor() as pool:
        late = pool.submit(reject_slowly)
        try:
            assert written.wait(60)
            reject(quick)
            (first,) = api.results("events/", after=cursor)
        finally:
            may_commit.set()
        late.result()

    (second,) = api.results("events/", after=first["id"])
    assert [first["data"]["id"], second["data"]["id"]] == [str(quick.pk), str(slow.pk)]
    # The control: a cursor over the table's own ids would have passed the slow one.
    rejections = Event.objects.filter(state="rejected").order_by("pk")
    assert [event.refund_id for event in rejections] == [slow.pk, quick.pk]


def test_readers_that_race_writers_all_see_one_whole_feed(transactional_db, api, desk):
    intents = [desk.intent() for _ in range(24)]
    api.token("auditor")
    finished = threading.Event()

    @in_own_connection
    def write(intent):
        request_refund(intent=intent, actor=desk.cast.shop)

    @in_own_connection
    def read():
        seen, was_finished = [], False
        while not was_finished:
            was_finished = finished.is_set()
            seen += api.ids("events/", after=seen[-1] if seen else 0)
        return seen

    with ThreadPoolExecutor(7) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            list(pool.map(write, intents))
        finally:
            finished.set()
    everything = api.ids("events/")
    assert len(everything) == len(intents)
    assert [reader.result() for reader in readers] == [everything] * 3


def test_a_cursor_from_before_a_restore_skips_nothing_after_it(api, desk):
    api.token("auditor")
    with transaction.atomic():  # All of this is after the backup, and is lost.
        desk.request(), desk.request()
        cursor = api.ids("events/")[-1]
        transaction.set_rollback(True)
    with connection.cursor() as sql:
        sql.execute("SELECT setval(pg_get_serial_sequence('refunds_event', 'id'), 1, false)")
    desk.clock.advance(minutes=1)

    refund = desk.request()

    assert [e["data"]["id"] for e in api.results("events/", after=cursor)] == [str(refund.pk)]
