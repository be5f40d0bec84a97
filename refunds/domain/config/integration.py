"""The settings of the API, and of the systems that hear from the desk."""

from typing import Annotated

from pydantic import Field

from refunds.domain.config.fields import Section


class ApiSettings(Section):
    requests_per_second: Annotated[int, Field(ge=1, strict=True)] = 1000
