"""Judges the provider's refunds by what each person saw and did.

The judge never asks the desk what its concerns were. It works out what there was to know, and
looks for that in the words on each person's screen.
"""

from datetime import timedelta

NO_STICKS = "A no sticks"
ONLY_WHAT_WAS_SEEN = "Only what was seen"
SENT = ("sending", "unknown", "pending", "succeeded")
MOST_REFUSALS_SHOWN = 10
LONGER_THAN_ANY_CHECK = timedelta(minutes=10)


class DecisionJudge:
    def __init__(self, world):
        self.world, self.record = world, world.record
        self._before = {}
        self._refusals = {}  # The ways to tell of each "no", by payment.
        self._refusals_before_approval = {}
        self._objections = {}

    def after_step(self, rows, books):
        for row in rows:
            before = self._before.get(row.id)
            if before is None or before.state == "awaiting_approval":
                self._refusals_before_approval[row.id] = self._refusals_on(row)
            if before and row.attempts > before.attempts and row.state == "sending":
                self._objections[row.key] = next(self._objections_to(row, rows, books), None)
            self._closings_were_seen(row)
            unseen = set(row.dismissed_findings) - self.record.findings_given_up
            assert not unseen, f"{ONLY_WHAT_WAS_SEEN}: a finding was dismissed unread: {row}"
        for made in books:
            objection = None if made.outside else self._objections.get(made.marker)
            assert not objection, f"{objection}, yet the provider made {made.id} for {made.marker}"
        for row in rows:
            self._note_refusals(row)
        self._before = {row.id: row for row in rows}

    def _payment_of(self, row):
        return self.world.canonical[row.payment]

    def _refusals_on(self, row):
        return list(self._refusals.get(self._payment_of(row), {}).values())

    def _note_refusals(self, row):
        refusals = self._refusals.setdefault(self._payment_of(row), {})
        if row.state == "rejected":
            refusals[row.id] = self.record.rejections[row.id]  # If two raced, either will do.
        for case, proposer, resolution, note, seconder in row.closings:
            if seconder and resolution in ("paid_another_way", "not_owed"):
                refusals[case] = [(self.world.name_of(int(proposer)), note)]

    def _objections_to(self, row, rows, books):
        """Why this refund, whose first attempt has just begun, must not be paid."""
        approvers = set(row.approvers) & self.world.approvers_asked[row.id]
        refusals = self._refusals_before_approval[row.id]
        if refusals and not approvers:
            yield f"{NO_STICKS}: no person approved it after {refusals}"
        if len(approvers) < (inherited := self._approvers_inherited(row, rows)):
            yield f"{NO_STICKS}: {len(approvers)} approved what took {inherited} before"
        earlier = self._sent_before(row, rows)
        total = row.amount + sum(other.amount for other in earlier)
        needed = max(self.world.approvers_for(total), inherited)
        if len(approvers) < needed:
            yield f"Approved first: {len(approvers)} approved what takes {needed}"

        here = [r for r in rows if self._payment_of(r) == self._payment_of(row)]
        cancelled = sum(other.state == "cancelled" for other in here)
        fits_a_page = len(self._refusals_on(row)) + cancelled <= MOST_REFUSALS_SHOWN
        concerns = [(NO_STICKS, refusal) for refusal in refusals if fits_a_page]
        if alike := [other for other in earlier if other.amount == row.amount]:
            # A page names only a few look-alikes, and one is warning enough.
            names = {other.reference for other in rows if other.amount == alike[0].amount}
            concerns.append((ONLY_WHAT_WAS_SEEN, [("looks like", name) for name in sorted(names)]))
        concerns += [(ONLY_WHAT_WAS_SEEN, [(made.id,)]) for made in self._outside(row, books)]
        for rule, wordings in concerns:
            if (count := self._people_who_accepted(row, wordings)) < max(needed, 1):
                yield f"{rule}: {count} of {max(needed, 1)} accepted {wordings}"

    def _approvers_inherited(self, row, rows):
        """What its batch took, and what any earlier try at its reference took."""
        tries = [r.amount for r in rows if r.reference == row.reference and r.id < row.id]
        amounts = [*tries, self.record.batch_totals.get(row.reference, 0)]
        return max(map(self.world.approvers_for, amounts))

    def _sent_before(self, row, rows):
        return [
            other
            for other in rows
            if other.id < row.id
            and other.reference != row.reference
            and self._payment_of(other) == self._payment_of(row)
            and other.state in SENT
            and self._before[other.id].state in SENT
        ]

    def _outside(self, row, books):
        """Those that the check before sending cannot have missed."""
        world = self.world
        if not world.can.has_lookup:
            return []
        older = world.outside_before.get(row.reference, ())
        long_ago = world.desk.clock.now() - LONGER_THAN_ANY_CHECK
        return [
            made
            for made in books
            if made.outside and made.status != "failed" and made.payment_id == self._payment_of(row)
            if made.id in older or made.created_at < long_ago
        ]

    def _people_who_accepted(self, row, wordings):
        return sum(
            any(all(word in said for word in words) for words in wordings for said in sentences)
            for sentences in self.record.accepted[row.id].values()
        )

    def _closings_were_seen(self, row):
        for *proposal, seconder in row.closings:
            breach = f"{ONLY_WHAT_WAS_SEEN}: {proposal}"
            assert tuple(proposal) in self.record.proposals, f"{breach} was proposed by nobody"
            is_agreed = (tuple(proposal), seconder) in self.record.agreements
            assert is_agreed or not seconder, f"{breach} closed, and nobody had agreed to it"
