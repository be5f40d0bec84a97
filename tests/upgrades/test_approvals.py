"""What people decided under 0.1.0 still counts."""

import pytest
from django.db import connection

from refunds.models import Approval, Refund
from refunds.project.schema import prepare_database
from tests.upgrades.test_formats import stripe  # noqa: F401


@pytest.mark.usefixtures("stripe")
def test_rejections_and_a_single_approvers_acceptance_carry_over():
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE refunds_refund SET accepted_concerns = '{look_alike:1}' WHERE state = 'unknown'"
        )
    prepare_database()

    unknown = Refund.objects.get(state="unknown")
    assert unknown.accepted_by == {"look_alike:1": [str(unknown.approvals.get().approver_id)]}
    rejection = Approval.objects.get(decision="rejected")
    carried_over = (rejection.refund.rejected_by, rejection.refund.rejection_note)
    assert carried_over == (rejection.approver.username, rejection.note)
