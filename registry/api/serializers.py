"""The base serializer, and fields that are stricter than DRF's own."""

from datetime import UTC, datetime
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

from django.http import QueryDict
from rest_framework import serializers
from rest_framework.validators import ProhibitSurrogateCharactersValidator

from imprint_client.errors import ErrorCode, Invalid


class Text(serializers.CharField):
    """A string, kept exactly. DRF's own field trims white space and accepts numbers."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)
        # DRF's check for surrogates walks the text in Python, and the JSON parser has made it already.
        slow = ProhibitSurrogateCharactersValidator
        self.validators = [each for each in self.validators if not isinstance(each, slow)]

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return data


class Flag(serializers.BooleanField):
    """true or false. DRF's own field also takes "yes" and 1."""

    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            self.fail("invalid")
        return data


class Time(serializers.DateTimeField):
    """ISO 8601, taken as UTC when it names no zone. A date alone is its midnight."""

    # Written by the renderer, to the millisecond, unless the field names a format.
    format = None

    def to_internal_value(self, value: Any) -> datetime:
        try:
            parsed = datetime.fromisoformat(value)
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        except (TypeError, ValueError, OverflowError):
            raise serializers.ValidationError("Write a time as 2030-01-31T09:00:00Z.") from None


class Json(serializers.JSONField):
    """Any JSON value, passed on as it was parsed. `schema`, a msgspec type or a dict, is only for OpenAPI."""

    def __init__(self, schema: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self.schema = schema

    def to_internal_value(self, data: Any) -> Any:
        return data


class Objects(serializers.ListField):
    child = Json({"type": "object"})


class extended:
    """An object with further attributes, for a serializer that writes more than the object holds."""

    def __init__(self, instance: Any, /, **attributes: Any) -> None:
        vars(self).update(attributes, _instance=instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._instance, name)


class Serializer(serializers.Serializer):
    """Refuses fields that it does not take, so that a misspelt one is not silently ignored.

    A new serializer copies its fields, which costs more than using them. So `parse` and `dump` share one
    instance of each class, and no field can read `context` or `partial`.
    """

    ignore_unknown_fields = False

    @classmethod
    def parse(cls, data: Any) -> dict[str, Any]:
        """The validated data of a JSON body, or of a query, whose unknown parameters are ignored."""
        if isinstance(data, QueryDict):
            data = {name: value for name, value in data.items() if name in _shared(cls).fields}
        elif not isinstance(data, dict):
            raise Invalid(ErrorCode.INVALID_REQUEST, "The body must be a JSON object.")
        return _shared(cls).run_validation(data)

    @classmethod
    def dump(cls, instance: Any) -> dict[str, Any]:
        """`cls(instance).data`, without the cost of making a serializer."""
        return _shared(cls).to_representation(instance)

    def to_internal_value(self, data: Any) -> Any:
        known = [name for name, field in self.fields.items() if not field.read_only]
        if isinstance(data, dict) and not self.ignore_unknown_fields and (unknown := data.keys() - known):
            message = f"No such field. The fields are: {', '.join(known) or 'none'}."
            raise serializers.ValidationError({min(unknown)[:100]: [message]})
        return super().to_internal_value(data)

    @cached_property
    def _readers(self) -> list[tuple[str, Any, Any]]:
        return [
            (name, field.get_attribute if field.source == "*" else attrgetter(str(field.source)), field)
            for name, field in self.fields.items()
        ]

    def to_representation(self, instance: Any) -> Any:
        """As DRF's own, whose general way to read a `source` would cost a resolve a twentieth of its time."""
        if isinstance(instance, dict):
            return super().to_representation(instance)
        data = {}
        for name, read, field in self._readers:
            try:
                value = read(instance)
            except AttributeError:
                try:
                    value = field.get_attribute(instance)
                except serializers.SkipField:
                    continue
            data[name] = None if value is None else field.to_representation(value)
        return data


@cache
def _shared(serializer_class: type[Serializer]) -> Serializer:
    return serializer_class()
