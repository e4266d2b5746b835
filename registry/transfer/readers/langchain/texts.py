"""LangChain's templates of one text, in each of its three formats."""

from typing import Any

import yaml

from imprint_client import templates
from imprint_client.templates import ContentJson
from imprint_core.content.validation import MAX_CONTENT_BYTES
from registry.transfer.readers import documents, fstring, jinja, mustache, plain_or_jinja
from registry.transfer.readers.base import Folder
from registry.transfer.readers.langchain import objects
from registry.transfer.readers.langchain.objects import Object, object_at
from registry.transfer.readers.plain_or_jinja import Jinja
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node, Source, find_file

# Each is a rendering of its own, which may take all the work that one is allowed.
MAX_EXAMPLES_WITH_LOGIC = 100


class Texts:
    """Gives each text as `plain_or_jinja` takes it, and gathers the defaults that come with them."""

    def __init__(self, folder: Folder, path: str, remarks: Remarks) -> None:
        self.folder, self.path, self.remarks = folder, path, remarks
        self.defaults: dict[str, Any] = {}
        # Of what files and examples bring in.
        self.characters = 0

    def apart(self) -> "Texts":
        """For an example's template, whose variables are not the prompt's."""
        return Texts(self.folder, self.path, self.remarks)

    def of(self, prompt: Object) -> str:
        fields = prompt.fields
        self.note_options(fields)
        if prompt.class_name == "PromptTemplate":
            return self.convert(self._text(fields, "template"), fields)
        if prompt.class_name == "FewShotPromptTemplate":
            return self._few_shot(fields)
        raise prompt.unknown("a PromptTemplate or a FewShotPromptTemplate")

    def note_options(self, fields: Node) -> None:
        """A caller may overrule a partial variable, so it is a default."""
        if fields["output_parser"]:
            self.remarks.add("The output parser is left out.")
        partials = fields["partial_variables"]
        for name, value in _values(partials).items():
            if objects.is_missing(value) or objects.class_name(value):
                self.remarks.name("Callers must give these partial variables, which code fills", name)
                continue
            value = objects.unescaped(value)
            if self.defaults.setdefault(name, value) != value:
                raise partials[name].fault("has another value elsewhere in the prompt. Rename one.")

    def convert(self, text: Node, fields: Node) -> str:
        source, form = text.text(), fields["template_format"].text("f-string")
        if form not in ("f-string", "jinja2", "mustache"):
            raise fields["template_format"].fault("must be f-string, mustache or jinja2.")
        with text.placing_errors():
            if form == "mustache":
                source, said = mustache.to_jinja(source)
                self.remarks.add(*said)
                return Jinja(source)
            if form == "jinja2":
                jinja.to_content({"template": source})
                # Jinja2 drops a last line break, which Imprint would keep.
                return Jinja(source.removesuffix("\n"))
            fstring.to_content({"template": source})
            return source

    def fill(self, content: ContentJson, fields: Node, own: "Texts") -> list[Any]:
        """What each of a few-shot prompt's examples makes of the content, which `own` has converted."""
        if fields["example_selector"]:
            raise fields["example_selector"].fault("chooses examples at run time. List them under examples.")
        content = plain_or_jinja.to_content(content)
        template, examples, filled = templates.Template(content), list(self._examples(fields["examples"])), []
        if templates.is_jinja(content) and len(examples) > MAX_EXAMPLES_WITH_LOGIC:
            raise fields["examples"].fault(f"has over {MAX_EXAMPLES_WITH_LOGIC}, for a template with logic.")
        for example in examples:
            self._count(str([content, own.defaults]), example)
            with example.placing_errors():
                filled.append(template.render(as_printed(content, own.defaults | _values(example))))
            self._count(str(filled[-1]), example)
        return filled

    def _few_shot(self, fields: Node) -> str:
        """LangChain joins the prefix, the filled examples and the suffix, and reads that as a template."""
        own, prompt = self.apart(), object_at(self._example_prompt(fields))
        if prompt.class_name != "PromptTemplate":
            raise prompt.unknown("a PromptTemplate")
        examples = self.fill({"template": own.of(prompt)}, fields, own)
        prefix, suffix = (self._text(fields, key).text("") for key in ("prefix", "suffix"))
        separator = fields["example_separator"].text("\n\n")
        for _ in examples:
            self._count(separator, fields["examples"])
        joined = separator.join(piece for piece in (prefix, *examples, suffix) if piece)
        whole = Node(joined, fields.source, fields.keys, "the prefix, examples and suffix")
        return self.convert(whole, fields)

    def _text(self, fields: Node, key: str) -> Node:
        reference = fields[f"{key}_path"]
        if not reference:
            return fields[key]
        if not reference.text().lower().endswith(".txt"):
            raise reference.fault("must name a .txt file.")
        path = self._find(reference)
        text = self._count(self.folder.read_text(path), reference)
        return Node(text, reference.source, reference.keys, path)

    def _example_prompt(self, fields: Node) -> Node:
        reference = fields["example_prompt_path"]
        return self._document(reference) if reference else fields["example_prompt"]

    def _examples(self, examples: Node) -> Node:
        return self._document(examples) if isinstance(examples.value, str) else examples

    def _document(self, reference: Node) -> Node:
        if not reference.text().lower().endswith((".json", ".yaml", ".yml")):
            raise reference.fault("must name a .json or .yaml file.")
        path = self._find(reference)
        text = self._count(self.folder.read_text(path), reference)
        with reference.placing_errors(path):
            return Node(documents.load(self.folder, path), Source(text, path))

    def _find(self, reference: Node) -> str:
        """LangChain looks in the working directory: here, beside the file or at the top of the import."""
        beside = find_file(self.folder, self.path, reference.text())
        return beside or reference.find_file(self.folder, "", reference.text())

    def _count(self, text: str, where: Node) -> str:
        self.characters += len(text)
        if self.characters > MAX_CONTENT_BYTES:
            raise where.fault(f"takes the prompt past {MAX_CONTENT_BYTES:,} characters.")
        return text


def _values(node: Node) -> dict[str, Any]:
    """`save()` writes YAML 1.1, in which `1e3` is a text that needs no quotes."""
    values, is_json = dict(node.mapping()), node.source.text.lstrip().startswith(("{", "["))
    for name, value in values.items():
        if type(value) in (int, float) and not is_json:
            written = node[name].as_written()
            values[name] = written if yaml.safe_load(written) == written else value
    return values


def as_printed(content: ContentJson, values: dict[str, Any]) -> dict[str, Any]:
    """LangChain prints `True` and `['a']`, where Imprint would write JSON. Logic needs the values whole."""
    if templates.is_jinja(content):
        return values
    histories = set(templates.placeholders(content))
    return {
        name: value if name in histories or type(value) in (int, float) else str(value)
        for name, value in values.items()
    }
