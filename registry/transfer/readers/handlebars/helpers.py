"""What Handlebars' tags mean: its helpers, its partials, and Dotprompt's helpers for values."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from registry.transfer.readers.handlebars import conditions, tags, tree, values
from registry.transfer.readers.handlebars.conditions import Condition
from registry.transfer.readers.handlebars.inputs import Declarations
from registry.transfer.readers.handlebars.scopes import Loop, Scope
from registry.transfer.readers.handlebars.tags import Call, Constant, Expression, Path, Tag
from registry.transfer.readers.handlebars.translation import Mark, Translation
from registry.transfer.readers.handlebars.tree import Block, Branch
from registry.transfer.readers.handlebars.values import NOTHING, ROOT, Unconvertible, Value
from registry.transfer.readers.handlebars.writing import Piece, Statement

MAX_PARTIAL_DEPTH = 8

_BLOCK_HELPERS = {"if": 1, "unless": 1, "with": 1, "each": 1, "ifEquals": 2, "unlessEquals": 2}
_LIST_ASSUMED = "is read as a list, because no schema says what it is."


def _no_partial(name: str) -> str:
    raise Unconvertible("names a partial. Write its text in its place.")


class Handlebars(Translation[Mark]):
    def __init__(self, declared: Declarations, find_partial: Callable[[str], str] = _no_partial) -> None:
        super().__init__(declared)
        self._find_partial = find_partial

    def tag(self, tag: Tag, scope: Scope) -> Iterable[Piece | Mark]:
        call = tag.call
        if tag.kind == "partial":
            return self._partial(tag, scope)
        if call.name == "log" and call.arguments:
            return []
        return [
            self.shown(
                self.value(call if call.arguments or call.options else call.head, scope, tag), scope, tag
            )
        ]

    def shown(self, value: Value, scope: Scope, tag: Tag) -> Piece:
        if value.constant:
            held = value.constant.value
            return "" if held is None else held if isinstance(held, str) else value.code
        if value.kind in ("object", "array") and not value.is_joined:
            self.remark(tag, "is written as JSON, where Handlebars writes [object Object].")
        return self.printed(value, scope, tag)

    def value(self, expression: Expression, scope: Scope, tag: Tag) -> Value:
        match expression:
            case Constant():
                return values.constant(expression)
            case Path():
                value = scope.resolve(expression)
                if expression.special and expression.names and self.inputs.read.get(expression.names[0]):
                    self.remark(tag, "is read from the inputs, because a prompt has no context here.")
                if value is NOTHING and (expression.up or expression.special):
                    self.remark(tag, "reads past the outermost block, and gets nothing.")
                if value.is_length and value.owner and not value.owner.kind:
                    self.remark(tag, _LIST_ASSUMED)
                return value
            case Call(name="json", arguments=[argument]):
                indent = self.value(expression.options.get("indent", Constant(0)), scope, tag)
                return self._json(self.value(argument, scope, tag), indent, scope, tag)
            case Call(name="lookup", arguments=[owner, key]):
                return self._lookup(self.value(owner, scope, tag), self.value(key, scope, tag), scope)
        raise _unknown(expression)

    def _json(self, value: Value, indent: Value, scope: Scope, tag: Tag) -> Value:
        self.needs(value, scope)
        as_json = "json" if indent.code in ("0", "none") else f"json(indent={indent.or_else('0')})"
        if value is ROOT and self.inputs.declared:
            self.remark(tag, "writes the inputs that the file names, in its order.")
            return Value(f"{self._all_inputs()}|{as_json}", {"type": "string"}, sure=True)
        if (value.sure and not value.loose) or value.constant:
            return Value(f"{value.operand}|{as_json}", {"type": "string"}, sure=True)
        code = f'{value.operand}|{as_json} if {value.operand} is defined else "undefined"'
        return Value(code, {"type": "string"}, sure=True, loose=True)

    def _all_inputs(self) -> str:
        names = [name for name in self.inputs.declared | self.inputs.read if not self.inputs.read.get(name)]
        given = [self.inputs.value(name) for name in names]
        whole = "{" + ", ".join(f"{values.literal(each.code)}: {each.code}" for each in given) + "}"
        return whole if all(each.sure for each in given) else f'dict({whole}|items|rejectattr("1", "none"))'

    def _lookup(self, owner: Value, key: Value, scope: Scope) -> Value:
        if key.constant:
            return scope.follow(owner, str(key.constant.value))
        self.needs(owner, scope)
        return NOTHING if owner.constant else Value(f"{owner.operand}[{key.operand}]", owner=owner)

    def _partial(self, tag: Tag, scope: Scope) -> Iterable[Piece | Mark]:
        if scope.partials == MAX_PARTIAL_DEPTH:
            raise Unconvertible(f"makes partials nest past the limit of {MAX_PARTIAL_DEPTH}.")
        call = tag.call
        context = self.value(call.arguments[0], scope, tag) if call.arguments else scope.contexts[-1]
        if call.options:
            arguments = {name: self.value(each, scope, tag) for name, each in call.options.items()}
            context = Value("", sure=True, owner=context, arguments=arguments)
        text = self._find_partial(call.name)
        lines = text.split("\n")
        self.count(tag, len(text) + len(lines) * len(tag.indent or ""))
        if tag.indent:
            text = "\n".join(tag.indent + line for line in lines).removesuffix(tag.indent * (not lines[-1]))
        # Of the partials on the way, only the last is named.
        start = tag.place.partition(":")[0]
        nodes = tree.nest(tags.scan(text, where=f"{start}: in the partial {call.name[:60]}, line"))
        if tag.indent and any(
            isinstance(node, Block) or getattr(node, "kind", "") == "print" for node in nodes
        ):
            self.remark(tag, "is indented line by line, but the further lines of a value are not.")
        return self.nodes(nodes, replace(scope, contexts=(context,), aliases={}, partials=scope.partials + 1))

    def block(self, block: Block, scope: Scope) -> Iterable[Piece | Mark]:
        then, otherwise = _two_branches(block)
        tag, call = then.tag, then.tag.call
        if not call.arguments and call.name not in _BLOCK_HELPERS:
            return self._section(then, otherwise, block.closing, scope)
        if len(call.arguments) != _BLOCK_HELPERS.get(call.name):
            raise _unknown(call)
        value, *other = (self.tested(self.value(each, scope, tag)) for each in call.arguments)
        if call.name == "each":
            return self._loop(value, then, otherwise, block.closing, scope)
        if other:
            condition = conditions.equality(value, other[0], scope)
        elif call.name == "with":
            condition = conditions.truth(value, scope, value.kind == "number").entering(value, call.aliases)
        else:
            condition = conditions.truth(value, scope, call.options.get("includeZero") == Constant(True))
        condition = condition.negated() if call.name.startswith("unless") else condition
        return self._choice(condition, then, otherwise, block.closing)

    def _section(self, then: Branch, otherwise: Branch, closing: Tag, scope: Scope) -> Iterable[Piece | Mark]:
        """`{{#name}}` loops over a list, tests true or false, and goes into any other value."""
        value = self.tested(self.value(then.tag.call.head, scope, then.tag))
        if value.kind == "array":
            return self._loop(value, then, otherwise, closing, scope)
        if value.kind not in ("", "boolean"):
            return self._choice(
                conditions.presence(value, scope).entering(value, []), then, otherwise, closing
            )
        if not value.kind:
            if not all(isinstance(node, tree.Text) for node in then.nodes):
                raise Unconvertible(
                    "could be a loop or a condition. Write #each or #if, or declare its type."
                )
            self.remark(then.tag, "is read as a condition, because no schema says what it is.")
        return self._choice(conditions.truth(value, scope), then, otherwise, closing)

    def _choice(
        self, test: Condition, then: Branch, otherwise: Branch, closing: Tag
    ) -> Iterator[Piece | Mark]:
        if test.holds is False or not then.nodes:
            test, then, otherwise = test.negated(), Branch(then.tag, otherwise.nodes), Branch(closing)
        if isinstance(test.holds, bool):
            yield from self.nodes(then.nodes if test.holds else [], test.then)
            return
        yield Statement(f"if {test.holds}", then.tag.indent)
        yield from self.nodes(then.nodes, test.then)
        yield from self._otherwise(otherwise, test.otherwise)
        yield Statement("endif", closing.indent)

    def _otherwise(self, branch: Branch, scope: Scope) -> list[Piece | Mark]:
        pieces = list(self.nodes(branch.nodes, scope))
        return [Statement("else", branch.tag.indent), *pieces] if any(pieces) else []

    def _loop(
        self, over: Value, body: Branch, otherwise: Branch, closing: Tag, scope: Scope
    ) -> Iterator[Piece | Mark]:
        names = body.tag.call.aliases[:2]
        inside = scope.looping(over, *names)
        loop = inside.loops[-1]
        meanings: list[Value | Loop] = [inside.contexts[-1], loop]
        aliases = dict(zip(names, meanings, strict=False))
        pieces = list(self.nodes(body.nodes, replace(inside, aliases={**scope.aliases, **aliases})))
        if not over.kind and not over.constant and not loop.uses_key:
            self.remark(body.tag, _LIST_ASSUMED)
        # Handlebars finds no items in a text, where Jinja would go through its letters.
        yield from self.loop_start(loop, over.operand if over.kind in ("", "array") else "[]", body.tag)
        yield from pieces
        yield from self._otherwise(otherwise, replace(scope, in_block=True))
        yield Statement("endfor", closing.indent)


def _two_branches(block: Block) -> tuple[Branch, Branch]:
    """What a block gives when its value is true, and what otherwise. The first has the opening tag."""
    first, *others = block.branches
    second = others[0] if others else Branch(block.closing)
    if second.tag.kind == "else" and second.tag.call.name:
        # `{{else if a}}` opens a block of its own, which is all that the `else` holds.
        second = Branch(second.tag, [Block(others, block.closing)])
    if first.tag.kind == "inverse":
        return Branch(first.tag, second.nodes), Branch(second.tag, first.nodes)
    return first, second


def _unknown(call: Call) -> Unconvertible:
    if call.name in ("json", "lookup", *_BLOCK_HELPERS):
        return Unconvertible(f"is not how {call.name} is written.")
    advice = "Work the value out in code, and pass it as an input."
    return Unconvertible(f"calls {call.name[:60]}, a helper that only the application has. {advice}")
