from typing import Annotated

from pydantic import Field, StrictBool

from refunds.config.fields import Label, Secret, Section, Url


class OidcSettings(Section):
    issuer: Url
    client_id: Label
    client_secret: Secret
    name: Label = "single sign-on"
    # For an issuer that sends no email_verified claim and lets nobody choose their own address.
    trust_email: StrictBool = False


class SigninSettings(Section):
    require_second_factor: StrictBool = True
    session_hours: Annotated[float, Field(gt=0, le=720, strict=True)] = 12
    oidc: OidcSettings | None = None
