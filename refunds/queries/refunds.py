from django.db.models import Q, QuerySet

from refunds.domain.identity import fold_reference
from refunds.domain.text import MAX_NAME_LENGTH, clean_text, search_words
from refunds.models import Payment, ProviderRefund, Refund, SearchEntry
from refunds.store.payment_aggregate import PaymentAggregate

MAX_MATCHES = 1000


def payment_of(refund: Refund) -> PaymentAggregate:
    """The payment to look at, with no lock, holding this very `refund` object."""
    payment = refund.payment
    siblings = payment.refunds.order_by("pk")
    return PaymentAggregate(
        refund.account,
        payment,
        [refund if each.pk == refund.pk else each for each in siblings],
        list(payment.provider_refunds.order_by("pk")),
        list(payment.cases.order_by("pk")),
    )


def last_sent_to(refund: Refund) -> str:
    return refund.attempts.order_by("number").values_list("url", flat=True).last() or ""


def with_reference(reference: str) -> Q:
    return Q(folded_reference=fold_reference(reference))


def of_payment(provider_id: str) -> Q:
    """By either of the payment's ids."""
    either = Q(provider_id=provider_id) | Q(other_id=provider_id)
    named = Payment.objects.filter(either).values_list("pk", "same_as")
    return Q(payment__in=[same_as or pk for pk, same_as in named])


def search(text: str, *, capped: bool = True) -> QuerySet[Refund]:
    """By whole words of reference, order, customer or payment id, or by a provider's id."""
    text = clean_text(text, field="search", limit=MAX_NAME_LENGTH)
    words = search_words(text)
    entries = SearchEntry.objects.filter(words__contains=words).order_by("-pk")
    newest = list(entries.values_list("refund", flat=True)[:MAX_MATCHES]) if words else []
    if len(newest) == MAX_MATCHES and not capped:
        return Refund.objects.filter(pk__in=entries.values("refund"))
    exact = Refund.objects.filter(with_reference(text) | of_payment(text))
    by_provider_id = ProviderRefund.objects.filter(provider_id=text).values("payment")
    ids = {
        *newest,
        *exact.values_list("pk", flat=True),
        *Refund.objects.filter(payment__in=by_provider_id)
        .filter(Q(provider_refund_id=text) | Q(provider_refund_id=""))
        .values_list("pk", flat=True),
    }
    return Refund.objects.filter(pk__in=ids)
