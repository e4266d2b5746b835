"""A version in Langfuse's form, written for the SDK that asks."""

from typing import Any

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import parse_selector, split_reference
from imprint_core.content import langfuse, mustache
from registry.catalog.models import Version
from registry.protocols.langfuse.prompts import Found

# As they name themselves in X-Langfuse-Sdk-Name. The `langfuse` package on npm has a name of its own.
PYTHON_SDK = "python"
JAVASCRIPT_SDKS = ("javascript", "langfuse-js")


def as_json(found: Found, prompt: Any = None) -> dict[str, Any]:
    """`prompt` stands in for the version's own text or messages."""
    version = found.resolved.version
    form = langfuse.from_content(found.content)
    return {
        "id": version.ref,
        "name": found.name,
        "version": found.integer or found.facts.integer,
        **form,
        "prompt": prompt or form["prompt"],
        "labels": found.facts.labels,
        "tags": version.entry.tags,
        "commitMessage": version.note or None,
        "createdAt": version.published_at,
        "createdBy": version.author,
    }


def reads_alike(found: Found) -> bool:
    """Whether every SDK gets the version's own text, and none is refused."""
    literal = templates.literals(found.content)
    return all(_escape(found, text, literal) == text for _, text in templates.texts(found.content))


def require_readable(found: Found, sdk: str) -> None:
    """Refuses a text that the SDK would fill in wrongly, whatever is escaped in it."""
    if found.is_mustache:
        return
    version = found.resolved.version
    literal = templates.literals(found.content)
    for _, text in templates.texts(found.content):
        if sdk == PYTHON_SDK and (name := mustache.hidden_variable(text, literal)):
            raise Invalid(
                ErrorCode.UNSUPPORTED_TEMPLATE,
                f"Langfuse's Python SDK would not fill in {name} in {version.ref}, because an earlier "
                "{{ is still open there. Put a space between those braces.",
            )
        if sdk in JAVASCRIPT_SDKS and not found.is_jinja and (name := mustache.section(text)):
            raise Invalid(
                ErrorCode.UNSUPPORTED_TEMPLATE,
                f"{version.ref} has the section {name}, which Langfuse's JavaScript SDK runs and Imprint "
                "keeps as text. To have it run, create this same text once through the SDK.",
            )


def prompt_for(found: Found, sdk: str) -> Any:
    prompt, literal = langfuse.from_content(found.content)["prompt"], templates.literals(found.content)
    if sdk not in JAVASCRIPT_SDKS:
        return prompt
    return langfuse.rewritten(prompt, lambda text: _escape(found, text, literal))


def unresolved_prompt(found: Found) -> Any:
    """As it was typed, with Langfuse's tags for the includes from its own registry."""
    version = found.resolved.version
    if templates.is_jinja(version.typed_content):
        # Langfuse's form cannot say that a text is Jinja, so its source is never given out.
        return langfuse.from_content(found.content)["prompt"]
    inclusions = version.inclusions.filter(included__entry__registry=version.entry.registry_id)
    inclusions = inclusions.select_related("included__entry").defer("included__canonical", "included__typed")
    targets = {each.reference: _target(each.reference, each.included) for each in inclusions}
    return langfuse.with_tags(langfuse.from_content(version.typed_content)["prompt"], targets)


def _target(reference: str, included: Version) -> tuple[str, str, str]:
    name = included.entry.aliases.order_by("pk").values_list("name", flat=True).first() or included.entry.name
    selector = parse_selector(split_reference(reference).selector)
    if selector.kind in ("label", "latest"):
        return name, "label", selector.text
    return name, "version", str(min(included.aliases.values_list("number", flat=True)))


def _escape(found: Found, text: str, literal: set[str]) -> str:
    return (mustache.escape_prose if found.is_mustache else mustache.escape)(text, literal)
