"""Content taken apart for comparing. It may be an incomplete draft, which no model would accept."""

from typing import Any

from imprint_client import templates
from imprint_core.content.validation import without_empty_fields

Part = dict[str, Any]


class Outline:
    """Parts stay JSON, because a change reports them as written. One of the wrong shape reads as empty."""

    def __init__(self, content: Any) -> None:
        self.fields = fields = without_empty_fields(content) if isinstance(content, dict) else {}
        self.form = "chat" if "messages" in fields else "text" if "template" in fields else None
        if fields.get("type") == "decision":
            self.form = fields.get("kind")
        self.syntax = "jinja" if templates.is_jinja(fields) else "plain"
        self.messages = templates.listed(fields, "messages")
        self.literal = fields.get("literal")
        self.config = fields["config"] if isinstance(fields.get("config"), dict) else {}
        self.output_schema = fields.get("outputSchema", {})
        self.options = self._by_key("options", "value")
        self.scale = self._by_key("scale", "label")
        self.tools = self._by_key("tools", "name")
        self.includes = list(self._by_key("includes", "ref"))

    @property
    def inputs(self) -> dict[str, Part]:
        """Every input, declared or only used, with the placeholders marked."""
        declared = templates.declared_inputs(self.fields)
        for name in templates.placeholders(self.fields):
            declared[name]["placeholder"] = True
        return declared

    @property
    def attributes(self) -> list[str]:
        """What its templates read of their values, such as `docs[].title`."""
        paths = (path for _, program in templates.programs(self.fields) for path in program.paths)
        return list(dict.fromkeys(filter(templates.ends_in_attribute, paths)))

    def _by_key(self, field: str, key: str) -> dict[str, Part]:
        items = templates.listed(self.fields, field)
        return {it[key]: it for it in items if isinstance(it, dict) and isinstance(it.get(key), str)}
