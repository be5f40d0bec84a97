"""When an account's failures stop its calls, and when one call may probe for recovery."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from refunds.domain import skew
from refunds.domain.evidence import AccountFault, Outcome, Reply
from refunds.domain.rows import Account

FAILURES_IN_A_ROW = 5
# A first send that probes an outage may itself end unknown or failed, so such probes are rare.
RISKY_PROBE_SECONDS = (10, 30, 120, 300, 600)
HARMLESS_PROBE_SECONDS = 5
LONGEST_BACKOFF_SECONDS = 3600
# One reply is proof enough of these.
_CERTAIN = (AccountFault.CREDENTIALS, AccountFault.BALANCE, AccountFault.RESTRICTED)
REFUSALS_TO_READ = (AccountFault.CREDENTIALS, AccountFault.RESTRICTED)
_FAULTS = {
    AccountFault.CREDENTIALS.value: "The provider refuses the credentials.",
    AccountFault.BALANCE.value: "The balance at the provider is too low.",
    AccountFault.RESTRICTED.value: "The provider has restricted the account.",
    AccountFault.OUTAGE.value: "The provider is not answering.",
}


def backoff_seconds(steps: Sequence[float], tries: int) -> float:
    """The wait after so many tries. The last step repeats."""
    return steps[min(tries, len(steps) - 1)]


def is_backing_off(account: Account, *, now: datetime) -> bool:
    return account.calm_until is not None and now < account.calm_until


def allows_first_send(account: Account, *, now: datetime) -> bool:
    awaits_probe = account.send_trouble and account.probe_at and now < account.probe_at
    return account.may_send and not awaits_probe


def shows_recovery(reply: Reply) -> bool:
    return reply.outcome in (Outcome.MADE, Outcome.REFUSED) and reply.fault not in _CERTAIN


def counts_as_failure(reply: Reply, *, is_replay: bool) -> bool:
    was_only_throttled = reply.outcome == Outcome.NOT_SENT and reply.http_status == 429
    # A replay can fail for ever on a healthy account: the provider may have cached an error.
    says_nothing = is_replay and reply.fault not in _CERTAIN
    return not (shows_recovery(reply) or was_only_throttled or says_nothing)


def stops_reads(fault: AccountFault | None, *, failures: int) -> bool:
    return fault in REFUSALS_TO_READ or failures >= FAILURES_IN_A_ROW


def seconds_to_probe(reply: Reply, *, failures: int, harmless_wait: float) -> float | None:
    """How long first sends stop after this failure. None if they go on."""
    if reply.fault not in _CERTAIN and failures < FAILURES_IN_A_ROW:
        return None
    if reply.outcome not in (Outcome.UNKNOWN, Outcome.REFUSED):
        return harmless_wait
    return backoff_seconds(RISKY_PROBE_SECONDS, max(0, failures - FAILURES_IN_A_ROW))


def problems_of(account: Account, *, is_abandoned: bool) -> Iterator[str]:
    """What the account's case says. It has one while there is anything to say."""
    if account.paused:
        who = account.paused_by.strip("()")
        yield f"Paused by {who}: {account.pause_reason or 'no reason given.'}"
    if account.merchant_problem:
        yield f"Stopped. {account.merchant_problem}"
    if account.trouble:
        yield f"{_FAULTS[account.trouble]} {account.trouble_detail}"
    if is_abandoned:
        yield "It has left the config, with refunds that are not finished."
    if wrong_clock := skew.problem_of(account):
        yield wrong_clock
