"""What operators do with a refund that was made outside the desk."""

from uuid import UUID

from refunds import clients, jobs
from refunds.domain import rights
from refunds.domain.errors import Conflict
from refunds.domain.evidence import FailedLookup
from refunds.domain.outside import why_not_acceptable
from refunds.domain.text import clean_text
from refunds.models import ProviderRefund, User
from refunds.queries.outside import audit_subject
from refunds.queries.rows import get_or_refuse
from refunds.services.lookups import look_up_payment
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork


def why_no_lookup(row: ProviderRefund) -> str:
    if not row.account.is_configured:
        return f"{row.account_id} is no longer in the config, so the desk cannot ask."
    capabilities = clients.capabilities_of(row.account.provider)
    return "" if capabilities.has_lookup else capabilities.why_no_lookup


def look_up(*, outside_id: UUID, actor: User) -> tuple[ProviderRefund, str]:
    """Reads its whole payment. Gives the refund as it then stands, and why the read failed."""
    rights.LOOK_UP.require(actor)
    row = get_or_refuse(ProviderRefund, pk=outside_id)
    if why := why_no_lookup(row):
        raise Conflict("no_lookup", why)
    # A connected account's payment is read with the option that names that account.
    options = row.payment.refunds.values_list("provider_options", flat=True).last()
    result = look_up_payment(
        account=row.account_id,
        payment_id=row.payment.provider_id,
        options=options or {},
        refund_ids=[row.provider_id],
    )
    failure = f"The lookup failed. {result.detail}" if isinstance(result, FailedLookup) else ""
    after = {"failure": failure} if failure else {}
    commit(lambda unit: unit.audit(audit_subject(row), "looked_up", actor=actor, after=after))
    row.refresh_from_db()
    return row, failure


def accept(*, outside_id: UUID, actor: User, note: str) -> None:
    """Takes into the journal one that is older than its account."""
    rights.PROPOSE_CLOSING.require(actor)
    note = clean_text(note, field="note", required=True)

    def step(unit: UnitOfWork) -> None:
        payment = unit.payment_of(get_or_refuse(ProviderRefund, pk=outside_id))
        row = next(each for each in payment.provider_refunds if each.pk == outside_id)
        if refusal := why_not_acceptable(row):
            raise refusal
        if not (row.is_accepted or row.is_booked):
            row.is_accepted = True
            unit.audit(audit_subject(row), "accepted", actor=actor, after={"note": note})
            jobs.enqueue("review_reports")  # Its fees and exchange are now due too.

    commit(step)
