"""Actions that call a provider: django-q2 runs them, and a page shows its saved results."""

from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.core.cache import cache
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_q.models import Task
from django_q.tasks import async_chain

from refunds import clock
from refunds.admin.shortcuts import DeskRequest, origin_of
from refunds.admin.tags import STATE_LABELS
from refunds.domain.errors import DeskError, NotFound
from refunds.models import Case, Observation, ProviderRefund, Refund, Sighting, User
from refunds.services import lookups, outside, replaying

LOOK_UP_OUTSIDE = "Look up outside refunds"
_TASK = f"{__name__}.call_in_turn"
_KEPT_FOR = timedelta(days=1)
_CRASHED = ("The desk could not finish this one. Open it to see its state.", "bad")


def call(label: str, refund_id: UUID, actor: User) -> tuple[str, str]:
    """A call that got no answer is a warning, however well the refund stands."""
    why_unsent = ""
    if label == "Replay":
        why_unsent = replaying.try_replay(refund_id=refund_id, actor=actor)
    else:
        lookups.look_up(refund_id=refund_id, actor=actor)
    refund = Refund.objects.get(pk=refund_id)
    state, tone = STATE_LABELS[refund.state]
    message = f"{state}. {refund.last_evidence}"
    last = Observation.objects.filter(refund=refund).order_by("pk").last()
    if last and last.outcome == Sighting.NO_ANSWER:
        message, tone = f"{last.summary} It still stands as: {state}.", "warn"
    return (f"The replay sent nothing. {why_unsent} {message}" if why_unsent else message), tone


def look_up_outside(outside_id: UUID, actor: User) -> tuple[str, str]:
    row, failure = outside.look_up(outside_id=outside_id, actor=actor)
    if failure:
        return failure, "warn"
    _, tone = STATE_LABELS[row.status]
    return f"The payment was read. {row.provider_id} stands as {row.status}.", tone


def call_in_turn(refund_id: UUID, label: str, actor_id: int, run_id: UUID) -> tuple[str, str]:
    """The task. The service checks the person's roles and the refund as they are by now."""
    if result := _results(run_id).get(refund_id):
        return result  # When a worker dies, the tasks of the others are queued again with its own.
    if not cache.get(f"action:{run_id}", {}).get("is_wanted"):
        return "Stopped before its turn. Nothing was done.", "plain"
    clock.follow_database()
    try:
        actor = User.objects.get(pk=actor_id)
        if label == LOOK_UP_OUTSIDE:
            return look_up_outside(refund_id, actor)
        return call(label, refund_id, actor)
    except DeskError as error:
        return error.message, "bad"


def _results(run_id: UUID) -> dict[UUID, tuple[str, str]]:
    """The first result of each row."""
    tasks = Task.objects.filter(group=run_id.hex).order_by("-started")
    return {task.args[0]: task.result if task.success else _CRASHED for task in tasks}


def start_for_cases(request: DeskRequest, cases: list[Case]) -> HttpResponse:
    rows = ProviderRefund.objects.filter(cases__in=cases).distinct()
    return start(LOOK_UP_OUTSIDE, request, list(rows))


def start(
    label: str, request: DeskRequest, refunds: list[Refund] | list[ProviderRefund]
) -> HttpResponse:
    """A chain runs one task at a time, so a slow provider holds one process of the cluster."""
    run_id, ids = uuid4(), [refund.pk for refund in refunds]
    run = {"label": label, "ids": ids, "origin": origin_of(request), "is_wanted": True}
    cache.set(f"action:{run_id}", run, _KEPT_FOR.total_seconds())
    chain = [(_TASK, (pk, label, request.user.pk, run_id)) for pk in ids]
    async_chain(chain, group=run_id.hex)
    return redirect("admin:action_results", run_id)


def results_page(request: DeskRequest, run_id: UUID) -> HttpResponse:
    """A POST stops the rows whose turn has not come."""
    if (run := cache.get(f"action:{run_id}")) is None:
        raise NotFound(
            "not_found", "Results are kept for a day. Each refund's timeline has its own."
        )
    if request.method == "POST":
        cache.set(f"action:{run_id}", run | {"is_wanted": False}, _KEPT_FOR.total_seconds())
        return redirect(request.path)
    results = _results(run_id)
    named: QuerySet[Any, tuple[UUID, str]]
    if run["label"] == LOOK_UP_OUTSIDE:
        page, named = (
            "admin:outside_refund",
            ProviderRefund.objects.values_list("pk", "provider_id"),
        )
    else:
        page, named = "admin:refund", Refund.objects.values_list("pk", "reference")
    rows = [
        (name, reverse(page, args=[pk]), *results.get(pk, ("No result yet.", "plain")))
        for pk, name in named.filter(pk__in=run["ids"]).order_by("pk")
    ]
    context = {"run": run, "rows": rows, "done": len(results), "left": len(rows) - len(results)}
    return render(request, "admin/action_results.html", context)
