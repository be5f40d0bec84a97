"""Names and addresses of Adyen's settlement reports.

REPORT_AVAILABLE signs the file's name but not its address, so the address is built here.
"""

import re
from urllib.parse import quote, urlsplit

MAX_BYTES = 256 * 2**20
_NAME = re.compile(r"settlement_detail_report_batch_([0-9]{1,9})\.(csv|xlsx)")


def is_settlement_report(file_name: str) -> bool:
    return _NAME.fullmatch(file_name) is not None


def name_beside(file_name: str, step: int) -> str:
    """Batches are numbered in order."""
    match = _NAME.fullmatch(file_name)
    if match is None or int(match[1]) + step < 1:
        return ""
    return f"settlement_detail_report_batch_{int(match[1]) + step}.{match[2]}"


def address(file_name: str, *, base_url: str, merchant: str, live: bool) -> str:
    """A `base_url` that is not Adyen's own serves the reports too, so no key goes elsewhere."""
    if (urlsplit(base_url).hostname or "").endswith((".adyen.com", ".adyenpayments.com")):
        base_url = "https://ca-live.adyen.com" if live else "https://ca-test.adyen.com"
    folder = f"reports/download/MerchantAccount/{quote(merchant, safe='')}"
    return f"{base_url}/{folder}/{quote(file_name, safe='')}"
