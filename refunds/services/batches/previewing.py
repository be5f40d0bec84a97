"""Says what a file would store, and all that is wrong with it. Writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from uuid import UUID

from refunds import configuration
from refunds.domain import decisions, replacing, rights
from refunds.domain.approval import approvals_for_batch
from refunds.domain.approval_rules import fitting
from refunds.domain.errors import DeskError
from refunds.domain.intent import Intent
from refunds.domain.money import Money
from refunds.domain.states import REPLACEABLE
from refunds.models import Payment, Refund, User
from refunds.services import requesting
from refunds.services.batches import rows
from refunds.services.batches.progress import OnProgress, Progress
from refunds.services.batches.rows import LAYOUT, LIMITS, HiddenRows, HiddenRowsUndecided
from refunds.spreadsheets.reading import Row, Table, TableError, open_table
from refunds.store.payment_aggregate import read_payments

MAX_ROWS_PER_PAYMENT = 100  # Each is compared with each of the others, at every step.
SAMPLE_ROWS = 10


@dataclass
class Preview:
    """Plain values, so that an upload can keep it as JSON. It holds no customer's name."""

    new: int = 0
    stored_before: int = 0
    to_replace: list[str] = field(default_factory=list)  # Of the new rows, by folded reference.
    totals_minor: dict[str, int] = field(default_factory=dict)  # Of the new rows, by currency.
    rules: dict[str, int] = field(default_factory=dict)  # Each sentence, and the new rows it fits.
    problems: list[tuple[int | None, str]] = field(default_factory=list)  # By line.
    warnings: list[str] = field(default_factory=list)
    sample: list[dict[str, str]] = field(default_factory=list)
    hidden_rows: HiddenRows | None = None
    undecided: tuple[int, int] | None = None  # Rows shown and hidden, until someone chooses.

    @property
    def row_count(self) -> int:
        return self.new + self.stored_before

    @property
    def totals(self) -> list[Money]:
        return [Money(minor, code) for code, minor in sorted(self.totals_minor.items())]

    @property
    def rule_sentences(self) -> list[str]:
        said = [f"For {count:,} of these: {rule}" for rule, count in sorted(self.rules.items())]
        if configuration.current().approval.limits:
            said.append("Limits are checked later. A refund past one needs one more approver.")
        return said

    @property
    def least_approvals(self) -> int:
        tiers = configuration.current().approval.policy
        return approvals_for_batch(tiers, self.totals, replaces_any=bool(self.to_replace))


def preview_file(
    *,
    file: IO[bytes],
    actor: User,
    hidden_rows: HiddenRows | None = None,
    on_progress: OnProgress = lambda progress: None,
) -> Preview:
    rights.REQUEST.require(actor)
    preview = Preview(hidden_rows=hidden_rows)
    try:
        with open_table(file, LAYOUT, limits=LIMITS) as table:
            _Checker(preview, actor).check(table, on_progress)
    except HiddenRowsUndecided as asked:
        return Preview(problems=[(None, asked.problem)], undecided=(asked.shown, asked.hidden))
    except TableError as error:
        preview.problems.append((error.line, error.problem))
    preview.problems.sort(key=lambda problem: problem[0] or 0)
    return preview


@dataclass(slots=True)
class _Terms:
    account_id: str
    reason_code: str
    currency: str
    amount_minor: int


class _Checker:
    def __init__(self, preview: Preview, actor: User) -> None:
        self.preview, self.actor = preview, actor
        self._left: list[tuple[int, str]] = []
        self._lines: dict[str, int] = {}
        self._rows_per_payment: Counter[tuple[str, str]] = Counter()
        self._people = {""}
        self._look_alikes: list[int] = []
        self._rules = configuration.current().approval.all_rules
        self._new_by_payment: dict[object, list[_Terms]] = defaultdict(list)

    def check(self, table: Table, on_progress: OnProgress) -> None:
        preview = self.preview
        preview.warnings += rows.warnings_about(table, preview.hidden_rows)
        if table.ignored:
            preview.warnings.append(f"These columns are not used: {', '.join(table.ignored)}.")
        for chunk in rows.in_chunks(self._readable_rows(table, on_progress)):
            stored = _Stored([intent for _, intent in chunk])
            for line, intent in chunk:
                try:
                    self._count(line, intent, stored)
                except DeskError as error:
                    preview.problems.append((line, error.message))
        if not (preview.row_count or preview.problems):
            raise TableError("The file has no rows below its header.")
        if preview.to_replace:
            preview.warnings.append(
                f"{len(preview.to_replace):,} of the new rows replace a refund that was rejected "
                "or cancelled, or that failed. Delete any row that should stay unpaid."
            )
        if self._left:
            line, why = self._left[0]
            preview.warnings.append(
                f"{len(self._left):,} of the rows that the provider has not paid are not requested "
                f"again. The first is on line {line}: {why}"
            )
        if self._look_alikes:
            preview.warnings.append(
                f"{len(self._look_alikes):,} of the new rows, the first on line "
                f"{self._look_alikes[0]}, have the payment and amount of a refund that is stored "
                "under another reference. Make sure that they are not the same refunds."
            )

    def _readable_rows(self, table: Table, on_progress: OnProgress) -> Iterator[tuple[int, Intent]]:
        exact = {table.positions[column] + 1 for column in ("reference", "payment", "amount")}
        for count, row in enumerate(rows.rows_meant(table, self.preview.hidden_rows), 1):
            if count % rows.ROWS_AT_ONCE == 0:
                on_progress(Progress("Checking", count, table.percent_read))
            try:
                yield row.line, self._read(row)
            except DeskError as error:
                problem = error.problem if isinstance(error, TableError) else error.message
                self.preview.problems.append((row.line, problem))
            if row.looks_cut_off and len(row.cells) in exact:
                self.preview.warnings.append(
                    f"Line {row.line} ends as no other does. Make sure that it is not cut off."
                )

    def _read(self, row: Row) -> Intent:
        intent = rows.intent_of(row)
        first = self._lines.setdefault(intent.folded_reference, row.line)
        if first != row.line:
            raise row.error(f"The reference {intent.reference!r} is also on line {first}.")
        requesting.validate(intent)
        if intent.on_behalf_of not in self._people:
            requesting.find_person(intent.on_behalf_of)
            self._people.add(intent.on_behalf_of)
        self._rows_per_payment[intent.account, intent.payment] += 1
        if self._rows_per_payment[intent.account, intent.payment] > MAX_ROWS_PER_PAYMENT:
            raise row.error(f"The payment is on more than {MAX_ROWS_PER_PAYMENT} rows.")
        return intent

    def _count(self, line: int, intent: Intent, stored: "_Stored") -> None:
        preview, money = self.preview, intent.money
        if family := stored.families.get(intent.folded_reference):
            if not self._replaces(line, intent, family, stored):
                preview.stored_before += 1
                return
            preview.to_replace.append(intent.folded_reference)
        alike = stored.look_alikes(intent)
        for reference in alike:
            if reference.isdigit() and reference.lstrip("0") == intent.reference.lstrip("0"):
                raise TableError(
                    f"This refund is stored as {reference!r}, and a spreadsheet has changed the "
                    "reference's leading zeros. Format the column as text, and restore them."
                )
        if alike:
            self._look_alikes.append(line)
        preview.new += 1
        if self._rules:
            self._count_rules(intent, stored)
        so_far = preview.totals_minor.get(money.currency, 0)
        preview.totals_minor[money.currency] = so_far + money.minor
        if len(preview.sample) < SAMPLE_ROWS:
            shown = ("reference", "account", "payment", "money", "reason")
            preview.sample.append({name: str(getattr(intent, name)) for name in shown})

    def _count_rules(self, intent: Intent, stored: "_Stored") -> None:
        terms = _Terms(
            intent.account, intent.reason_code, intent.money.currency, intent.money.minor
        )
        above = self._new_by_payment[stored.payment_of(intent) or (intent.account, intent.payment)]
        ahead = [*above, *stored.beside(intent).values()]
        earlier = stored.families.get(intent.folded_reference, [])
        for rule in fitting(self._rules, terms, ahead=ahead, earlier=earlier):
            self.preview.rules[rule.sentence] = self.preview.rules.get(rule.sentence, 0) + 1
        above.append(terms)

    def _replaces(self, line: int, intent: Intent, family: list[Refund], stored: "_Stored") -> bool:
        pk = stored.payment_of(intent)
        if not replacing.is_retried_by_a_file(family):
            decisions.require_same_request(intent, family, payment_pk=pk)
            return False
        old = family[-1]
        payment = stored.retried[old.payment_id]
        if why := replacing.why_row_is_left(payment, old, intent, self.actor, payment_pk=pk):
            self._left.append((line, why))
        return why is None


class _Stored:
    """What the desk holds already on these references and payments."""

    def __init__(self, intents: list[Intent]) -> None:
        self.families: dict[str, list[Refund]] = defaultdict(list)
        taken = Refund.objects.filter(folded_reference__in=[i.folded_reference for i in intents])
        for refund in taken.order_by("generation"):
            self.families[refund.folded_reference].append(refund)
        retried = filter(replacing.is_retried_by_a_file, self.families.values())
        self.retried = read_payments({family[-1].payment_id for family in retried})
        named = Payment.objects.filter(provider_id__in={intent.payment for intent in intents})
        found = named.values_list("account", "provider_id", "pk", "same_as")
        self._payments = {(account, name): same_as or pk for account, name, pk, same_as in found}
        self._live: dict[UUID | None, dict[str, _Terms]] = defaultdict(dict)
        live = Refund.objects.filter(payment__in=self._payments.values())
        live = live.exclude(state__in=REPLACEABLE)
        columns = ("payment", "reference", "account", "reason_code", "currency", "amount_minor")
        for payment, reference, *terms in live.values_list(*columns):
            self._live[payment][reference] = _Terms(*terms)

    def payment_of(self, intent: Intent) -> UUID | None:
        return self._payments.get((intent.account, intent.payment))

    def beside(self, intent: Intent) -> dict[str, _Terms]:
        """Its payment's refunds that are paid or may yet be, by reference."""
        return self._live.get(self.payment_of(intent), {})

    def look_alikes(self, intent: Intent) -> list[str]:
        beside = self.beside(intent).items()
        return [name for name, it in beside if Money(it.amount_minor, it.currency) == intent.money]
