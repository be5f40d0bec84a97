"""How drf-spectacular describes the endpoints."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

from refunds.api.parsing import Input


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "refunds.api.access.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer", "description": "From `refund-desk add_token`."}


class DeskSchema(AutoSchema):
    def get_operation_id(self) -> str:
        return f"{self.get_tags()[0]}_{getattr(self.view, 'action', '')}"

    def get_serializer_name(self, serializer: Any, direction: Any) -> str:
        return type(serializer).__name__.removesuffix("Reply")

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # A page is an object, which its own serializer describes.

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if isinstance(serializer, Input):
            schema["additionalProperties"] = False
            for alias, name in serializer.aliases.items():
                field = schema["properties"][name]
                field["description"] = f"{field.get('description', '')} Or `{alias}`.".strip()
        return schema
