"""Django's PostgreSQL backend, which starts the embedded server when it is first needed."""

from typing import Any

from django.db.backends.postgresql import base

from refunds.project.postgres.embedded import server_in


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        self.settings_dict["HOST"] = server_in(self.settings_dict["HOME"]).attach()
        return super().get_connection_params()
