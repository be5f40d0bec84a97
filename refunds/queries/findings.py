"""Findings and retractions, with the people behind them."""

from django.db.models import Prefetch, QuerySet

from refunds.models import Finding, Retraction


def findings_with_people() -> QuerySet[Finding]:
    retractions = Retraction.objects.select_related("proposed_by", "confirmed_by")
    findings = Finding.objects.select_related("recorded_by", "confirmed_by")
    return findings.prefetch_related(Prefetch("retractions", retractions))


def waiting_findings() -> QuerySet[Finding]:
    return Finding.objects.filter(confirmed_at=None, dismissed_at=None)


def waiting_retractions() -> QuerySet[Retraction]:
    return Retraction.objects.filter(confirmed_at=None, dismissed_at=None)
