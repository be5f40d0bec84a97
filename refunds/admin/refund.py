"""The list of refunds, one refund's page, and its evidence for print."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from refunds import clients, clock
from refunds.admin import cases, payments
from refunds.admin.available_actions import available_actions_for
from refunds.admin.finding_cards import finding_cards
from refunds.admin.site import DeskRequest, Nav, found, site
from refunds.admin.status_summary import status_summary_of
from refunds.admin.tags import STATE_LABELS, payee
from refunds.domain.cases import KINDS
from refunds.domain.roles import BACK_OFFICE
from refunds.domain.states import UNRESOLVED, UNSENT, State
from refunds.domain.text import MAX_NAME_LENGTH
from refunds.models import Account, Case, Payment, ProviderRefund, Refund
from refunds.queries.refunds import MAX_MATCHES, payment_of, search
from refunds.queries.timeline import condensed, readable_by, timeline
from refunds.services.findings import not_made_confirmable_at
from refunds.services.replaying import window_closes_at
from refunds.store.payment_aggregate import PaymentAggregate

PAGE_SIZE = 50


class ListForm(forms.Form):
    q = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    state = forms.ChoiceField(
        choices=[("", "Any state"), *((state, name) for state, (name, _) in STATE_LABELS.items())],
        required=False,
    )
    account = forms.ModelChoiceField(
        Account.objects.order_by("name"), empty_label="All accounts", required=False
    )
    before = forms.UUIDField(required=False)


@site.page("refunds/", name="refunds", nav=Nav("All refunds", "receipt_long", 40))
def refund_list(request: DeskRequest) -> HttpResponse:
    form = ListForm(request.GET)
    if not form.is_valid():
        return render(request, "desk/refund/list.html", {"form": form}, status=400)
    asked = form.cleaned_data
    wanted = {"state": asked["state"], "account": asked["account"], "pk__lt": asked["before"]}
    refunds = search(asked["q"]) if asked["q"] else Refund.objects.all()
    refunds = refunds.filter(**{name: value for name, value in wanted.items() if value})
    page = list(refunds.select_related("payment").order_by("-pk")[: PAGE_SIZE + 1])
    reads_cases = request.user.has_role(*BACK_OFFICE)
    loose_cases = _cases_without_a_refund(asked["q"]) if asked["q"] and reads_cases else []
    if asked["q"] and len(page) == 1 and not loose_cases and not any(wanted.values()):
        return redirect("admin:refund", page[0].pk)
    context = {
        "form": form,
        "searched": asked["q"],
        "refunds": page[:PAGE_SIZE],
        "cases": loose_cases,
        "next_before": page[PAGE_SIZE - 1].pk if len(page) > PAGE_SIZE else None,
        "is_filtered": any(asked.values()),
        "most_matches": f"{MAX_MATCHES:,}",
    }
    return render(request, "desk/refund/list.html", context)


def _cases_without_a_refund(provider_id: str) -> list[cases.CaseView]:
    named = Payment.objects.filter(provider_id=provider_id).values("pk")
    provider_refund = ProviderRefund.objects.filter(provider_id=provider_id).values("payment")
    loose = Case.objects.filter(Q(payment__in=named.union(provider_refund)), refund=None).order_by(
        "-pk"
    )
    return [cases.view_of(case) for case in loose[:PAGE_SIZE]]


def get_refund(refund_id: UUID) -> Refund:
    related = ("account", "payment", "requested_by", "on_behalf_of", "batch")
    return found(Refund.objects.select_related(*related).filter(pk=refund_id), "refund")


@site.page("refunds/<uuid:refund_id>/", name="refund")
def refund_page(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund, now = get_refund(refund_id), clock.now()
    payment, story = payment_of(refund), timeline(refund)
    context = _facts(payment, refund)
    open_cases = Case.objects.filter(refund__in=context["family"], closed_at=None).order_by("pk")
    views = [cases.view_of(case) for case in open_cases.select_related(*cases.WITH_PEOPLE)]
    offers = available_actions_for(payment, refund, request.user, story=story, now=now)
    context |= {
        "entries": condensed(readable_by(request.user, story)),
        "offers": offers,
        "can": {offer.name: not offer.why_not for offer in offers},
        "concerns": refund.concerns if refund.state in UNSENT or refund.hold else {},
        "cases": views,
        "warnings": [view for view in views if not KINDS[view.case.kind].repeats_state],
        "owners": cases.possible_owners(),
        "is_unresolved": refund.state in UNRESOLVED,
        "replay_until": window_closes_at(payment, refund),
        "quiet_until": until if (until := not_made_confirmable_at(payment, refund)) > now else None,
        "refresh_seconds": 2 if refund.state in (State.APPROVED, State.SENDING) else 10,
    }
    return render(request, "desk/refund/refund.html", context)


@site.page("refunds/<uuid:refund_id>/evidence/", name="evidence")
def evidence_page(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = get_refund(refund_id)
    entries = readable_by(request.user, timeline(refund))
    context = _facts(payment_of(refund), refund) | {"entries": entries, "now": clock.now()}
    return render(request, "desk/refund/evidence.html", context)


def _facts(payment: PaymentAggregate, refund: Refund) -> dict[str, Any]:
    family = payment.generations_of(refund)
    return {
        "refund": refund,
        "family": family,
        "customer": payee(refund),
        "provider": payment.capabilities,
        "standing": status_summary_of(payment, refund),
        "tone": "warn" if refund.hold else STATE_LABELS[refund.state][1],
        "paid": payments.view_of(payment, beside=refund),
        "proof": payment.proof_of(refund),
        "provider_link": _provider_link(payment, refund),
        "findings": finding_cards(payment, refund),
    }


def _provider_link(payment: PaymentAggregate, refund: Refund) -> str | None:
    if not payment.account.is_configured:
        return None
    return clients.adapter_for(payment.account.name).link_to(
        payment_id=refund.payment_reference, refund_id=refund.provider_refund_id
    )
