"""Actions that call a provider: django-q2 runs them, and a page shows its saved results."""

from datetime import timedelta
from uuid import UUID, uuid4

from django.core.cache import cache
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django_q.models import Task
from django_q.tasks import async_chain

from refunds import clock
from refunds.admin.site import DeskRequest, origin_of
from refunds.admin.tags import STATE_LABELS
from refunds.domain.errors import DeskError, NotFound
from refunds.models import Refund, User
from refunds.services import lookups, replaying

_CALLS = {"Look up": lookups.look_up, "Replay": replaying.replay}
_TASK = f"{__name__}.call_in_turn"
_KEPT_FOR = timedelta(days=1)
_CRASHED = ("The desk could not finish this one. Open it to see its state.", "bad")


def call(label: str, refund_id: UUID, actor: User) -> tuple[str, str]:
    refund = _CALLS[label](refund_id=refund_id, actor=actor)
    state, tone = STATE_LABELS[refund.state]
    return f"{state}. {refund.last_evidence}", tone


def call_in_turn(refund_id: UUID, label: str, actor_id: int, run_id: UUID) -> tuple[str, str]:
    """The task. The service checks the person's roles and the refund as they are by now."""
    if not cache.get(f"action:{run_id}", {}).get("is_wanted"):
        return "Stopped before its turn. Nothing was done.", "plain"
    clock.follow_database()
    try:
        return call(label, refund_id, User.objects.get(pk=actor_id))
    except DeskError as error:
        return error.message, "bad"


def start(label: str, request: DeskRequest, refunds: list[Refund]) -> HttpResponse:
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
    tasks = Task.objects.filter(group=run_id.hex).order_by("-started")
    results = {task.args[0]: task.result if task.success else _CRASHED for task in tasks}
    refunds = Refund.objects.filter(pk__in=run["ids"]).order_by("pk")
    rows = [(refund, *results.get(refund.pk, ("No result yet.", "plain"))) for refund in refunds]
    context = {"run": run, "rows": rows, "done": len(results), "left": len(rows) - len(results)}
    return render(request, "admin/action_results.html", context)
