"""What the home and the environment say. The other settings modules build on these."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from refunds import configuration
from refunds.project import home

DESK_HOME = home.open_home()
DESK_CONFIG = configuration.load(DESK_HOME / "config.toml")
DEMO = os.environ.get("REFUND_DESK_DEMO") == "1"

_keys = home.secret_keys(DESK_HOME)
SECRET_KEY = _keys[0]
# These only verify old audit entries. They are not SECRET_KEY_FALLBACKS, because a leaked key
# must stop opening sessions.
RETIRED_SECRET_KEYS = _keys[1:]

PUBLIC_URL = urlsplit(str(DESK_CONFIG.public_url or ""))
BEHIND_TLS = PUBLIC_URL.scheme == "https"

# A wheel carries templates/ and static/ inside this package; a checkout has them at the top.
_package = Path(__file__).resolve().parents[1]
ASSETS = _package if (_package / "templates").is_dir() else _package.parents[1]
