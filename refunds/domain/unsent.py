"""Why an approved refund has not been sent. Its case, its page and the API all say this."""

from datetime import datetime

from refunds.domain.rows import Account, Refund


def why_unsent(account: Account, refund: Refund, *, now: datetime) -> str:
    """Empty when nothing is known to stand in its way."""
    name = account.name
    if not account.is_configured:
        return f"The account {name} is no longer in the config."
    if account.is_watched:
        return f"The account {name} is in watch mode."
    if account.merchant_problem:
        return f"The account {name} is stopped. {account.merchant_problem}"
    if account.paused or account.trouble:
        return f"It waits until the account {name} sends again."
    if account.calm_until and now < account.calm_until:
        return f"The provider has asked the desk to wait before it calls again for {name}."
    return refund.waiting_for
