import re
import time
from argparse import ArgumentParser
from datetime import datetime, timedelta

from django.utils.text import capfirst

from reconciliation.sweep import sync
from refunds import clock
from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import Case
from refunds.project.management.base import DeskCommand
from refunds.spreadsheets.dates import AmbiguousDate, read_moment

PROGRESS_EVERY_SECONDS = 2
_DAYS_AGO = re.compile(r"([0-9]{1,4}) ?d(?:ays?)?(?: ago)?")
_ORDINAL_ENDING = re.compile(r"(?<=[0-9])(st|nd|rd|th)\b", re.IGNORECASE)


class Command(DeskCommand):
    help = "Read an account's refunds and print what needs attention. Sends nothing."
    records_refunds = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("account", metavar="ACCOUNT")
        parser.add_argument("--since", metavar="DATE", help="2026-03-02 or 30d (default: 90d)")

    def handle(self, *, account: str, since: str | None, **_: object) -> None:
        sync.require_listing(account)
        start = None if since is None else _read_since(since)
        try:
            self._read(account, start)
        except Conflict:
            self._print_suspicions(account)
            raise
        if count := self._print_suspicions(account):
            self.stdout.write(f"\n{count:,} to check. Each is a suspicion, and has an open case.")
        else:
            self.stdout.write("Nothing needs attention.")

    def _read(self, account: str, since: datetime | None) -> None:
        steps = sync.sync(name=account, since=since)
        progress, shown_at = next(steps), time.monotonic()
        first_day = clock.local_date(progress.since)
        self.say_now(f"Reading {account} since {first_day}. Nothing is sent.")
        for progress in steps:
            if time.monotonic() - shown_at >= PROGRESS_EVERY_SECONDS:
                shown_at = time.monotonic()
                self.say_now(f"So far: {_counts(progress)}")
        self.say_now(f"Done: {_counts(progress)}")

    def _print_suspicions(self, account: str) -> int:
        found = sync.suspicions(account)
        for heading, cases in found.items():
            if cases:
                self.stdout.write(f"\n{heading} ({len(cases):,})")
                for case in cases:
                    self.stdout.write(f"  {_line(case)}")
        return sum(map(len, found.values()))


def _counts(progress: sync.Progress) -> str:
    return f"{progress.refunds:,} refunds and changes, {progress.lookups:,} payments looked up."


def _line(case: Case) -> str:
    name = case.provider_refund.provider_id if case.provider_refund else ""
    if case.refund and not name:
        name = case.refund.provider_refund_id or case.refund.reference
    summary = case.summary.replace(f"{name} ({case.money})", "this refund")
    amount = f"{case.money.decimal} {case.currency}" if case.money else ""
    return "  ".join(filter(None, (name, amount, capfirst(summary))))


def _read_since(text: str) -> datetime:
    now, words = clock.now(), " ".join(text.casefold().split())
    if days := _DAYS_AGO.fullmatch(words):
        return now - timedelta(days=int(days[1]))
    if words in ("today", "yesterday"):
        text = str(clock.local_date(now) - timedelta(days=words == "yesterday"))
    try:
        moment = read_moment(_ORDINAL_ENDING.sub("", text))
    except InvalidInput as refusal:
        is_ambiguous = isinstance(refusal, AmbiguousDate)
        problem = "could have the day or the month first" if is_ambiguous else "is not a date"
        message = f"--since {text[:40]!r} {problem}. Write it as 2026-03-02, or as 30d."
        raise InvalidInput(refusal.code, message) from None
    moment = moment.replace(tzinfo=moment.tzinfo or clock.zone())
    if moment > now:
        raise InvalidInput("invalid_date", f"--since {moment:%Y-%m-%d %H:%M} is in the future.")
    return moment
