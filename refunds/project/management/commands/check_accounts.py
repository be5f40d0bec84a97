from django.conf import settings
from django.core.management.base import CommandError

from refunds import clock
from refunds.clients import adapter_for
from refunds.domain.merchants import Merchant, why_second_name
from refunds.models import Account
from refunds.project.management.base import DeskCommand
from refunds.services import merchants


class Command(DeskCommand):
    help = "Try each account's credentials, and each read that the desk needs. Moves no money."

    def handle(self, **_: object) -> None:
        accounts = settings.DESK_CONFIG.accounts
        if not accounts:
            raise CommandError(
                f"There is no account in {settings.DESK_HOME / 'config.toml'}. "
                "`refund-desk init` writes that file with examples."
            )
        failed = []
        names: dict[tuple[str, Merchant], str] = {}
        for name, account in accounts.items():
            problem = adapter_for(name).check_credentials() or self._check_merchant(name, names)
            lines: list[str] = []
            if not problem:
                problem, lines = self._check_permissions(name)
            self.stdout.write(f"{name} ({account.provider}): {problem or 'ok'}")
            for line in lines:
                self.stdout.write(f"  {line}")
            if problem:
                failed.append(name)
        if failed:
            raise CommandError(f"These accounts do not work: {', '.join(failed)}.")

    def _check_permissions(self, name: str) -> tuple[str | None, list[str]]:
        """The problem, if there is one, and a line for each permission."""
        adapter = adapter_for(name)
        lines, lacking = [], []
        for each in adapter.permissions():
            if each.read is None:
                lines.append(f"not tried: {each.name}. {each.why_untried}")
            elif why := adapter.why_read_fails(each.read):
                lines.append(f"FAILED: {each.name}. {why}")
                lacking.append(each.name)
            else:
                lines.append(f"ok: {each.name}")
        return (f"It could not {', or '.join(lacking)}." if lacking else None), lines

    def _check_merchant(self, name: str, names: dict[tuple[str, Merchant], str]) -> str | None:
        """`names` holds those that have passed, which the desk may not have stored yet."""
        account = Account.objects.get(pk=name)
        merchant = adapter_for(name).identify(now=clock.now())
        if not isinstance(merchant, Merchant):
            return None
        if problem := merchants.find_problem(account, merchant):
            return problem
        first = names.setdefault((account.provider, merchant), name)
        return None if first == name else why_second_name(merchant=str(merchant), first_name=first)
