"""A morning's work, made through the real operations and the simulator."""

from types import SimpleNamespace
from unittest.mock import patch

from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.brokers import get_broker
from django_q.monitor import save_task
from django_q.signing import SignedPackage

from refunds.models import Case, Heartbeat
from refunds.services import cases, findings, lookups


def case_of(refund, kind=None):
    return Case.objects.get(refund=refund, closed_at=None, **({"kind": kind} if kind else {}))


def beat(desk):
    Heartbeat.objects.update_or_create(worker="test", defaults={"seen_at": desk.clock.now()})


def look_up(desk, refund):
    return lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)


def finding_on(desk, refund, **claim):
    claim = {"outcome": "not_made", "evidence": "Support ticket 4471: no such refund.", **claim}
    return findings.record_finding(refund_id=refund.pk, actor=desk.cast.operator, **claim)


def failed(desk, amount="100.00", **fields):
    return desk.sent(amount, fault="fail_at_once", **fields)


def held(desk, amount="100.00", **fields):
    refund = desk.approved(amount, **fields)
    desk.provider.add_outside_refund(refund.payment_reference, 20_00)
    desk.work()
    refund.refresh_from_db()
    return refund


def busy_morning(desk):
    """A refund at nearly every step, on a Stripe account and a Fragment account."""
    stripe, fragment = desk.provider, desk.simulator.provider("fragment")
    desk.configure_account(mode="shared")
    desk.add_account("fragment", fragment)
    operator, morning = desk.cast.operator, SimpleNamespace()

    def order(number, customer, currency="USD", provider=stripe):
        return {
            "reference": f"order-{number}-return-1",
            "order": str(number),
            "customer": customer,
            "currency": currency,
            "payment": provider.add_payment(250_00, currency),
        }

    morning.expired = desk.sent("100.00", fault="cached_500", **order(1042, "A. Buyer"))
    morning.found = desk.sent("64.50", fault="cached_500", **order(1057, "B. Shopper"))
    morning.sent_back = desk.sent("85.00", **order(1013, "C. Client", "EUR"))
    desk.work(days=2)
    stripe.fail(morning.sent_back.provider_refund_id, reason="expired_or_canceled_card")
    look_up(desk, morning.sent_back)
    morning.written_off = failed(desk, "12.00", **order(1066, "D. Patron"))
    morning.doubled = desk.sent("40.00", **order(1071, "E. Guest"))
    stripe.add_outside_refund(morning.doubled.payment_reference, 40_00)
    look_up(desk, morning.doubled)
    morning.succeeded = desk.sent("59.90", fault="lost_reply", **order(1080, "F. Member"))
    desk.work(days=1, hours=3)
    morning.finding = finding_on(desk, morning.found, attachments=[("ticket.pdf", b"%PDF")])
    cases.close_case(
        case_id=case_of(morning.written_off).pk,
        actor=operator,
        resolution="paid_another_way",
        note="Paid by bank transfer on Tuesday.",
    )
    cases.assign_case(case_id=case_of(morning.expired).pk, actor=operator, owner=operator)
    cases.add_note(case_id=case_of(morning.expired).pk, actor=operator, text="Asked support.")
    morning.held = held(desk, "75.00", **order(1088, "G. Visitor"))
    morning.pending = desk.sent("19.99", fault="stay_pending", **order(1091, "H. Reader"))
    morning.awaiting = desk.request("120.00", **order(1101, "J. Walker"))
    morning.in_euros = desk.request("35.00", **order(1102, "K. Rider", "EUR"))
    payment = morning.succeeded.payment_reference
    morning.look_alike = desk.request("59.90", reference="ticket-7731", payment=payment)
    fragment.inject("lost_request")
    lost = order(1095, "L. Diner", provider=fragment)
    morning.to_replay = desk.sent("230.00", account="fragment", **lost)
    desk.work(minutes=20)
    morning.unknown = desk.sent("48.00", fault="lost_reply", **order(1099, "M. Listener"))
    desk.clock.advance(seconds=4)
    beat(desk)
    return morning


def run_tasks(limit=100):
    """Does here what django-q2's cluster does with the tasks on its broker."""
    broker = get_broker()
    for _ in range(limit):
        if not broker.queue_size():  # `dequeue` would wait for a task.
            return
        for ack_id, package in broker.dequeue() or []:
            task = SignedPackage.loads(package)
            result = import_string(task["func"])(*task["args"], **task["kwargs"])
            done = {"result": result, "success": True, "stopped": timezone.now()}
            with patch("django_q.monitor.close_old_django_connections"):
                save_task(task | done, broker)
            broker.acknowledge(ack_id)
