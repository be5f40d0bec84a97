"""Admin actions on ticked rows. Each row is its own transaction, and has its own result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern

from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, ask_first, back, give_note_back, ids_from, tell
from refunds.domain.errors import DeskError, InvalidInput
from refunds.domain.rights import Right

MAX_ROWS = 300


@dataclass(frozen=True)
class Action:
    """An entry of `ModelAdmin.actions`. With a `question`, it lists the rows and asks first."""

    name: str
    short_description: str
    right: Right
    run: Callable[[DeskRequest, list[Any]], HttpResponse]
    question: str = ""
    needs_note: bool = False
    do_not_call_in_templates = True

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, model_admin: Any, request: Any, queryset: QuerySet[Any]) -> HttpResponse:
        self.right.require(request.user)
        rows = list(queryset.order_by("pk"))
        if rows and self.question and "confirmed" not in request.POST:
            return ask_first(request, self.question, action=self, rows=rows)
        found = {str(row.pk) for row in rows}
        if skipped := sum(found.isdisjoint(each.split()) for each in request.POST.getlist("row")):
            what = model_admin.opts.verbose_name
            tell(request, f"Skipped {skipped} of the ticked rows, for lack of a {what}.", "warn")
        return self.run(request, rows) if rows else back(request)


def for_each(
    do: Callable[[DeskRequest, Any], tuple[str, str]],
) -> Callable[[DeskRequest, list[Any]], HttpResponse]:
    """`do` gives one row's message and tone. A refusal stops no other row."""

    def run(request: DeskRequest, rows: list[Any]) -> HttpResponse:
        tones = set()
        for row in rows:
            try:
                message, tone = do(request, row.pk)
            except DeskError as error:
                message, tone = error.message, "bad"
            tell(request, f"{row}: {message}", tone)
            tones.add(tone)
        if tones == {"bad"}:
            give_note_back(request)
        return back(request)

    return run


class ActionAdmin(ReadOnlyAdmin):
    """Pages offer its actions as buttons that post to `actions_url`, not as Django's menu."""

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return super().get_actions(request) if request.method == "POST" else {}

    def actions_url(self, route: str, name: str) -> URLPattern:
        actions: Any = self.actions
        roles = dict.fromkeys(role for action in actions for role in action.right.roles)
        return self.button(route, self._run_action, name, roles)

    def _run_action(self, request: DeskRequest) -> HttpResponseBase:
        """A `row` holds a refund's id, a case's or both. Each admin finds those of its model."""
        if "select_across" in request.POST:
            raise InvalidInput("invalid", "An action covers only the rows that are ticked.")
        ids = ids_from(" ".join(request.POST.getlist("row")).split(), limit=MAX_ROWS)
        request.POST = data = request.POST.copy()  # type: ignore[assignment]
        data.setlist(ACTION_CHECKBOX_NAME, [str(each) for each in ids])
        return self.response_action(request, self.get_queryset(request)) or back(request)
