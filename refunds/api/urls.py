from typing import Any

from django.urls import path, re_path
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView

from refunds.api import (
    accounts,
    balances,
    batches,
    cases,
    deliveries,
    events,
    findings,
    journal,
    refunds,
)
from refunds.api.docs import Docs, Schema
from refunds.api.outside_refunds import OutsideRefunds
from refunds.domain.errors import NotFound


class NoSuchCall(APIView):
    schema = None

    def check_permissions(self, request: Any) -> None:
        hint = "" if request.path.endswith("/") else " Every path ends with a slash."
        raise NotFound("not_found", f"There is no such call or record.{hint}")


router = SimpleRouter(use_regex_path=False)
router.register("refunds", refunds.Refunds, "api-refunds")
router.register("findings", findings.Findings, "api-findings")
router.register("retractions", findings.Retractions, "api-retractions")
router.register("outside-refunds", OutsideRefunds, "api-outside-refunds")
router.register("balances", balances.Balances, "api-balances")
router.register("adjustments", balances.Adjustments, "api-adjustments")
router.register("cases", cases.Cases, "api-cases")
router.register("batches", batches.Batches, "api-batches")
router.register("accounts", accounts.Accounts, "api-accounts")
router.register("journal", journal.Journal, "api-journal")
router.register("events", events.Events, "api-events")
router.register("deliveries", deliveries.Deliveries, "api-deliveries")
router.register("subscribers", deliveries.Subscribers, "api-subscribers")

urlpatterns = [
    *router.urls,
    path("schema/", Schema.as_view(), name="api-schema"),
    path("docs/", Docs.as_view(), name="api-docs"),
]
anything_else = re_path("^api/", NoSuchCall.as_view())
