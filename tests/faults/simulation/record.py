"""What each person saw and did, for the judge."""

from collections import defaultdict


class Record:
    """Written as people press buttons, whatever the desk then answers. Every note is unique."""

    def __init__(self):
        self.accepted = defaultdict(lambda: defaultdict(list))  # Refund, person: sentences.
        self.rejections = defaultdict(list)  # Refund: (person, note).
        self.batch_totals = {}  # By reference.
        self.proposals = set()  # (case, person's id, resolution, note).
        self.agreements = set()  # (the proposal on the screen, person's id).
        self.adjustments = set()  # (kind, amount, note, person's id).
        self.confirmations = set()  # (adjustment, person's id).
        self.findings_given_up = set()  # By someone who had them on the screen.
