"""What can happen in one step, beside `people`. A move gives what it did, if it can happen now."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from refunds.domain.errors import DeskError
from refunds.domain.money import Money
from refunds.models import Finding
from refunds.services import accounts, findings, lookups, replaying, requesting
from refunds.simulator import NotSupported
from tests.faults.simulation.promises import LIVE
from tests.faults.simulation.world import LATEST_ARRIVAL, LATEST_EFFECT
from tests.support import inbound

AMOUNTS = ("10.00", "10.00", "40.00", "25.00", "60.00", "100.00", "100.00", "150.00", "210.00")
WEIGHTS = {}
DECISIONS = set()


def move(weight, *, is_decision=False):
    def register(function):
        WEIGHTS[function] = weight
        if is_decision:
            DECISIONS.add(function)
        return function

    return register


@move(8)
def request(world):
    dice = world.dice
    if world.intents and dice.random() < 0.15:
        intent = dice.choice(world.intents)
    elif len(world.intents) < world.most_references:
        intent = world.new_intent(dice.choice(AMOUNTS))
    else:
        return None
    return world.start("request", requesting.request_refund, intent=intent, actor=world.cast.shop)


@move(4)
def replay(world):
    row = world.pick("unknown") or (world.dice.random() < 0.3 and world.pick("pending")) or None
    act = partial(replaying.replay, actor=world.cast.operator)
    return row and world.start("replay", act, refund_id=row.id)


@move(2)
def look_up(world):
    row = world.pick(*LIVE, "failed") if world.can.has_lookup else None
    act = partial(lookups.look_up, actor=world.cast.operator)
    return row and world.start("look up", act, refund_id=row.id)


def provider_refunds_for(world, key):
    return [made for made in world.provider.all_refunds() if made.marker == key]


@move(15)
def confirm_finding(world):
    row = world.pick("unknown", "pending")
    waiting = row and Finding.objects.filter(refund=row.id, confirmed_at=None, dismissed_at=None)
    if not (finding := row and waiting.first()):
        return None
    if world.dice.random() < 0.4:
        # The second person comes back after the quiet period, and any report's lag.
        world.pass_time(timedelta(hours=25, seconds=world.can.report_lag_seconds))
    act = partial(findings.confirm_finding, finding_id=finding.pk, actor=world.cast.approver)
    if world.can.has_lookup or not world.is_honest:
        return world.start("confirm", act)
    # With no lookup, only the second person's own look at the provider stops a wrong guess.
    if finding.outcome == "made" or not provider_refunds_for(world, row.key):
        with suppress(DeskError):
            act()
    return "confirm with care"


@move(1)
def pause_or_resume(world):
    act = accounts.pause_account if world.dice.random() < 0.1 else accounts.resume_account
    return world.start(act.__name__, act, name=world.desk.account, actor=world.cast.operator)


@move(25)
def claim(world):
    now = world.desk.clock.now()
    if any(row.due and row.due <= now for row in world.rows):
        return f"claim {len(world.claim())}"
    return None


@move(1)
def take_without_a_lease(world):
    """As a worker does that claimed the refund long ago."""
    if row := world.pick("awaiting_approval", "approved", *LIVE):
        world.tasks.append(world.worker(lookups.read_unclaimed(row.id)))
        return f"a second worker takes {row.key[:6]}"
    return None


@move(60)
def resume(world):
    if world.tasks:
        return world.resume(world.dice.choice(world.tasks), stops=world.stops([1, 2, 9, 9]))
    return None


@move(12)
def commit_together(world):
    if ready := [task for task in world.tasks if task.waits_to_commit]:
        world.dice.shuffle(ready)
        times = world.dice.choice([1, 1, 1, 2])
        world.commit_together(ready, times=times)
        return f"commit {len(ready)} together, {times} time(s)"
    return None


@move(3)
def crash(world):
    if started := [task for task in world.tasks if task]:
        world.kill(task := world.dice.choice(started))
        return f"crash {task.name}"
    return None


@move(9)
def pass_time(world):
    window = world.can.replay_window_seconds
    spans = [3, 6, 6, 6, 40, 40, 40, 150, 700, 4000, 30_000, 90_000, window - 60, window + 90_000]
    if world.tasks and world.dice.random() < 0.6:
        return None
    world.pass_time(duration := timedelta(seconds=world.dice.choice(spans)))
    return f"{duration} pass"


@move(3)
def inject(world):
    dice = world.dice
    arrival = {"seconds": dice.uniform(1, LATEST_ARRIVAL.total_seconds())}
    effect = {"seconds": dice.choice([20, 600, LATEST_EFFECT.total_seconds()])}
    faults = [
        *[("lost_reply", {}), ("lost_request", {"times": dice.choice([1, 1, 2, 6])})] * 3,
        *[("delayed_request", arrival), ("lagging_lookup", effect)] * 2,
        *((name, effect) for name in ("still_running", "cached_500_then_refund", "fail_later")),
        *((name, {}) for name in ("cached_500", "error_after_refund", "truncated_body")),
        *((name, {}) for name in ("html_body", "already_refunded", "stay_pending", "fail_at_once")),
        ("refuse", {"status": dice.choice([400, 401, 404, 429, 503])}),
        ("failing_lookup", {"skip": dice.randint(0, 2), "times": dice.choice([1, 1, 1, 6])}),
    ]
    if not world.is_honest:
        faults += [("wrong_amount", {}), ("lagging_lookup", {"seconds": 3 * 86400})] * 2
    fault, options = dice.choice(faults)
    world.provider.inject(fault, **options)
    return f"inject {fault} {options}"


@move(0.5)
def outage(world):
    world.provider.go_down(how := world.dice.choice(["refuse", "reset", "503"]))
    world.is_down = True
    return f"outage: {how}"


@move(8)
def recover(world):
    if not world.is_down:
        return None
    world.provider.come_up()
    world.is_down = False
    return "the provider is back"


@move(2)
def forget_keys(world):
    """An honest provider prunes them too, but only when their time is up."""
    if world.is_honest:
        return None
    world.dice.choice([world.provider.prune_keys, world.provider.ignore_keys])()
    return "the provider forgets its keys"


@move(2)
def change_a_refund(world):
    if live := [made for made in world.provider.all_refunds() if made.status != "failed"]:
        made = world.dice.choice(live)
        how = world.dice.choice(["settle", "settle", "fail", "require_action"])
        with suppress(NotSupported):
            getattr(world.provider, how)(made.id)
            world.reopened |= {made.id} if how == "require_action" else set()
            return f"{how} {made.id}"
    return None


@move(0.6, is_decision=True)
def act_outside_the_desk(world):
    payment = world.dice.choice(world.payments)
    if world.provider.supports("disputes") and world.dice.random() < 0.15:
        world.provider.dispute(payment)
        return f"dispute {payment}"
    amount = Money.parse(world.dice.choice(AMOUNTS), "USD").minor
    live = [made for made in world.provider.refunds_for(payment) if made.status != "failed"]
    if amount + sum(made.amount_minor for made in live) > world.captured:
        return None
    return f"outside refund {world.provider.add_outside_refund(payment, amount).id}"


@move(2)
def post_webhook(world):
    """Any one that was ever due, so they come late, twice and out of order."""
    if hooks := world.provider.webhooks():
        hook = world.dice.choice(hooks)
        status = inbound.post(world.desk, hook).status_code
        assert status in (200, 503), f"a genuine webhook got {status}"
        return f"webhook {hook.type}: {status}"
    return None


@move(1)
def listen(world):
    if any(task.name == "listen" for task in world.tasks):
        return None
    return world.start("listen", inbound.listen, desk=world.desk)
