from typing import Any

from django.urls import re_path
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView

from refunds.api import accounts, cases, findings, journal, refunds
from refunds.domain.errors import NotFound


class NoSuchCall(APIView):
    schema = None

    def check_permissions(self, request: Any) -> None:
        hint = "" if request.path.endswith("/") else " Every path ends with a slash."
        raise NotFound("not_found", f"There is no such call or record.{hint}")


router = SimpleRouter(use_regex_path=False)
router.register("refunds", refunds.Refunds, "api-refunds")
router.register("findings", findings.Findings, "api-findings")
router.register("cases", cases.Cases, "api-cases")
router.register("accounts", accounts.Accounts, "api-accounts")
router.register("journal", journal.Journal, "api-journal")

urlpatterns = router.urls
anything_else = re_path("^api/", NoSuchCall.as_view())
