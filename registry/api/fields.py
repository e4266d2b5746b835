"""Shapes of requests: DRF's serializers, made strict, with their errors in the one error shape."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any

from rest_framework import serializers

from imprint_client.errors import ErrorCode, Invalid


class Text(serializers.CharField):
    """A string, kept exactly. DRF's own field trims white space and accepts numbers."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)
        # DRF's check for surrogates walks the text in Python, and the JSON parser has made it already.
        self.validators = [each for each in self.validators if "Surrogate" not in type(each).__name__]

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

    def to_internal_value(self, value: Any) -> datetime:
        try:
            parsed = datetime.fromisoformat(value)
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        except (TypeError, ValueError, OverflowError):
            raise serializers.ValidationError("Write a time as 2030-01-31T09:00:00Z.") from None


class Json(serializers.JSONField):
    """Any JSON value, passed on as it was parsed."""

    def to_internal_value(self, data: Any) -> Any:
        return data


class Shape(serializers.Serializer):
    """Refuses fields that it does not name, so that a misspelt one is not silently ignored."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            known = ", ".join(self.fields) or "none"
            raise serializers.ValidationError(
                {min(unknown)[:100]: [f"No such field. The fields are: {known}."]}
            )
        return super().to_internal_value(data)


class PageQuery(Shape):
    cursor = Text(required=False, max_length=1000, help_text="From the `next` link of the page before.")
    limit = serializers.IntegerField(default=100, min_value=1, max_value=500)


def validated(shape: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise Invalid(ErrorCode.INVALID_REQUEST, "The body must be a JSON object.")
    try:
        return _instance(shape).run_validation(data)
    except serializers.ValidationError as error:
        problems = [{"path": path, "message": message} for path, message in _flatten(error.detail, "")][:50]
        summary = " ".join(f"{each['path']}: {each['message']}" for each in problems[:3])
        raise Invalid(ErrorCode.INVALID_REQUEST, summary, {"problems": problems}) from None


@cache
def _instance(shape: type[serializers.Serializer]) -> serializers.Serializer:
    # Building a serializer copies its fields, which costs more than validating. Validating keeps no state.
    return shape()


def _flatten(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            step = "" if key == "non_field_errors" else f"[{key}]" if isinstance(key, int) else f".{key}"
            yield from _flatten(inner, (path + step).removeprefix("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else f"{path}[{index}]")
    else:
        yield path, str(detail)
