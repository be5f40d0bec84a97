"""The account workers without their threads, for the demo and tests, which set the clock."""

from refunds import configuration
from refunds.services.lookups import ClaimedRefund
from refunds.worker.account_worker import AccountWorker, Finished, Step


class InlineWorker(AccountWorker):
    """Makes one call at a time, on the caller's thread, and lets errors reach the caller."""

    most_in_flight = 1
    advanced = 0

    def run(self, *, limit: int) -> int:
        self.wake()
        while self._may_have_work and self.advanced < limit:
            self._commit_and_claim()
        return self.advanced

    def _ask_for_turn(self) -> None:
        self._commit(self._collect())

    def _start(self, claimed: ClaimedRefund | None) -> None:
        self.advanced += bool(claimed)
        self._post(Finished(self._call(claimed)))

    def _recover(self, steps: list[Step], error: Exception) -> None:
        raise error


def work_until_idle(*, limit: int = 1000) -> int:
    """Gives how many times a refund was advanced."""
    total = 0
    for account in configuration.current().accounts:
        total += InlineWorker(account, lambda worker: None).run(limit=limit - total)
    return total
