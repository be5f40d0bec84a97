"""One refund's page with its buttons, and its evidence for print."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import render

from refunds import clock
from refunds.admin import balance, cases, payments
from refunds.admin.shortcuts import DeskRequest
from refunds.admin.tags import STATE_LABELS, payee
from refunds.domain import repairs
from refunds.domain.actions import RIGHTS, History, WhyNot, available_actions
from refunds.domain.cases import KINDS
from refunds.domain.decisions import is_mistake
from refunds.domain.errors import NotAllowed
from refunds.domain.evidence import Source
from refunds.domain.findings import not_made_confirmable_at, why_not_retractable
from refunds.domain.rights import one_of
from refunds.domain.sending import window_closes_at
from refunds.domain.states import UNRESOLVED, UNSENT, State
from refunds.models import Attachment, Case, Finding, Refund, Sighting, User
from refunds.queries.findings import findings_with_people
from refunds.queries.rows import get_or_refuse
from refunds.queries.timeline import Entry, Kind, condensed, readable_by, timeline
from refunds.services.approval_rules import why_stuck
from refunds.services.approving import adds_approval
from refunds.services.status_summary import status_summary_of
from refunds.store.payment_aggregate import PaymentAggregate, payment_of

_LABELS = {"lookup": "Look up now", "finding": "Record a finding", "cancel": "Cancel the refund"}


@dataclass(frozen=True, slots=True)
class FindingCard:
    finding: Finding
    generation: int
    why_not_retractable: str | None


def get_refund(refund_id: UUID) -> Refund:
    related = ("account", "payment", "requested_by", "on_behalf_of", "batch")
    return get_or_refuse(Refund.objects.select_related(*related), pk=refund_id)


def refund_page(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund, now = get_refund(refund_id), clock.now()
    payment, story = payment_of(refund), timeline(refund)
    context = _facts(payment, refund, request.user)
    open_cases = Case.objects.filter(refund__in=context["family"], closed_at=None).order_by("pk")
    open_cases = open_cases.select_related(*cases.WITH_PEOPLE)
    views = [cases.view_of(case) for case in open_cases]
    actions = _actions_for(payment, refund, request.user, story=story, now=now)
    context |= {
        "entries": condensed(readable_by(request.user, story)),
        "actions": actions,
        "can": {action.name: not action.why_not for action in actions},
        "concerns": refund.concerns if refund.state in UNSENT or refund.hold else {},
        "rules": refund.approval_rules if refund.state == State.AWAITING_APPROVAL else [],
        "why_stuck": why_stuck(refund),
        "cases": views,
        "warnings": [view for view in views if not KINDS[view.case.kind].repeats_state],
        "owners": cases.possible_owners(),
        "is_unresolved": refund.state in UNRESOLVED or bool(repairs.awaited_by(payment, refund)),
        "replay_until": window_closes_at(payment, refund),
        "quiet_until": until if (until := not_made_confirmable_at(payment, refund)) > now else None,
        "refresh_seconds": 2 if refund.state in (State.APPROVED, State.SENDING) else 10,
    }
    return render(request, "desk/refund/refund.html", context)


def evidence_page(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = get_refund(refund_id)
    entries = readable_by(request.user, timeline(refund))
    context = _facts(payment_of(refund), refund, request.user)
    context |= {"entries": entries, "now": clock.now(), "is_for_print": True}
    return render(request, "desk/refund/evidence.html", context)


def _facts(payment: PaymentAggregate, refund: Refund, user: User) -> dict[str, Any]:
    family, figures = payment.generations_of(refund), balance.view_of(payment, refund, user)
    is_unsettled = refund.state == State.SUCCEEDED and figures.outstanding.minor
    return {
        "refund": refund,
        "family": family,
        "balance": figures,
        "customer": payee(refund),
        "provider": payment.capabilities,
        "summary": status_summary_of(payment, refund),
        "tone": "warn" if refund.hold or is_unsettled else STATE_LABELS[refund.state][1],
        "paid": payments.view_of(payment, beside=refund),
        "proof": payment.proof_of(refund),
        "provider_link": payments.provider_link(
            payment.account, refund.payment_reference, refund.provider_refund_id
        ),
        "findings": _finding_cards(payment, refund),
    }


def _finding_cards(payment: PaymentAggregate, refund: Refund) -> list[FindingCard]:
    """Newest first."""
    family = {each.pk: each for each in payment.generations_of(refund)}
    attachments = Prefetch("attachments", Attachment.objects.defer("content").order_by("pk"))
    findings = findings_with_people().filter(refund__in=family).prefetch_related(attachments)
    return [
        FindingCard(
            finding,
            family[finding.refund_id].generation,
            why_not_retractable(payment, family[finding.refund_id], finding),
        )
        for finding in findings.order_by("-pk")
    ]


@dataclass(frozen=True, slots=True)
class AvailableAction:
    name: str
    label: str
    why_not: str | None
    is_recommended: bool


def _actions_for(
    payment: PaymentAggregate, refund: Refund, user: User, *, story: Sequence[Entry], now: datetime
) -> list[AvailableAction]:
    """The recommended one first."""
    own = [entry for entry in story if entry.refund_id == refund.pk]
    findings = [entry.action for entry in own if entry.kind == Kind.FINDING]
    observed = [(e.action, e.details["outcome"]) for e in own if e.kind == Kind.OBSERVATION]
    urls = [entry.details["request"]["url"] for entry in own if "request" in entry.details]
    history = History(
        adds_approval=adds_approval(refund, user),
        sent_to=urls[-1] if urls else "",
        finding_is_waiting=findings[-1:] == ["finding_recorded"],
        lookup_missed=observed[-1:] == [(Source.LOOKUP, Sighting.MISSED)],
    )
    found, best = available_actions(payment, refund, user, history, now=now)
    labels = _LABELS | ({"replace": "Correct this request"} if is_mistake(payment, refund) else {})
    actions = [
        AvailableAction(name, labels.get(name, name.capitalize()), _worded(name, why), name == best)
        for name, why in found.items()
    ]
    return sorted(actions, key=lambda action: not action.is_recommended)


def _worded(name: str, why_not: WhyNot) -> str | None:
    """Beside a button, the commonest refusals are shorter than in an error."""
    if not isinstance(why_not, NotAllowed):
        return why_not
    shorter = {
        "missing_role": f"Needs the role {one_of(RIGHTS[name].roles)}.",
        "own_request": "It was requested by you or for you.",
    }
    return shorter.get(why_not.code, why_not.message)
