"""The ways to ask for a version, with code to copy."""

import json
import keyword
import shlex
import unicodedata
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from imprint_client import templates
from imprint_core.content.models import DecisionSchema
from registry.catalog.access import Access
from registry.catalog.models import Version
from registry.web.samples import input_shapes

# The client's own keyword arguments.
_RESERVED = frozenset({"provider", "idempotency_key", "timeout", "__debug__"})


def caret(number: str) -> str:
    """The usual range for following a version."""
    major = number.partition(".")[0]
    return f"^{number}" if major == "0" else f"^{major}"


def references(
    request: HttpRequest, access: Access, shown: Version, labels: list[str]
) -> list[dict[str, str]]:
    """The ways to ask for a version, each with what it means and the code that uses it."""
    ways = [
        ("Range", caret(shown.number), "Follows fixes and compatible changes. Never crosses a major number."),
        ("Exact", shown.number, "Always this content, whatever is published later."),
    ]
    if shown.pk != shown.entry.latest_id:
        ways.reverse()
    if labels:
        label = "production" if "production" in labels else labels[0]
        ways.append(("Label", label, f"Moves only when a publisher moves {label}."))
    declared, ref = templates.declared_inputs(shown.content), shown.entry.ref
    shapes = input_shapes(shown.content)
    values = {name: shapes[name].sample() for name in declared if "default" not in declared[name]}
    return [
        {"way": way, "meaning": meaning, **_code(request, access, shown, f"{ref}@{selector}", values)}
        for way, selector, meaning in ways
    ]


def _code(
    request: HttpRequest, access: Access, shown: Version, reference: str, values: dict[str, Any]
) -> dict[str, str]:
    arguments = _arguments(values)
    curl = 'curl -H "Authorization: Bearer $IMPRINT_API_KEY"'
    python = "from imprint_client import Client\n\nimprint = Client()\n"
    if isinstance(content := shown.parsed, DecisionSchema):
        url = request.build_absolute_uri(reverse("api:decisions"))
        body = shlex.quote(json.dumps({"schema": reference, "inputs": values}, ensure_ascii=False))
        curl += f" \\\n  -H 'Content-Type: application/json' \\\n  -d {body} \\\n  {url}"
        python += f"answer = imprint.decide({', '.join([json.dumps(reference), *arguments])})"
    else:
        curl = "curl" if access.registry.public else f"{curl} \\\n "
        curl += " " + request.build_absolute_uri(reverse("api:resolve", args=[reference]))
        result = "messages" if content.messages else "text"
        python += f'prompt = imprint.resolve("{reference}")\n{result} = prompt.render({", ".join(arguments)})'
    return {"reference": reference, "curl": curl, "python": python}


def _arguments(values: dict[str, Any]) -> list[str]:
    """Keyword arguments where Python and the client take every name as it is, and otherwise one dict."""
    literals = {name: _python(value) for name, value in values.items()}
    if all(map(_is_keyword_argument, values)):
        return [f"{name}={literal}" for name, literal in literals.items()]
    pairs = (f"{json.dumps(name, ensure_ascii=False)}: {literal}" for name, literal in literals.items())
    return ["{" + ", ".join(pairs) + "}"]


def _python(value: Any) -> str:
    """As `repr`, but with the double quotes that the rest of the snippet has."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_python(key)}: {_python(held)}" for key, held in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _is_keyword_argument(name: str) -> bool:
    plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    return plain and not keyword.iskeyword(name) and name not in _RESERVED
