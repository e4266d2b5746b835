"""What Handlebars' tags mean: its helpers, its partials, and Dotprompt's helpers for values."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from registry.transfer.readers.handlebars import tags, tree, values
from registry.transfer.readers.handlebars.inputs import Declarations
from registry.transfer.readers.handlebars.scopes import Loop, Scope
from registry.transfer.readers.handlebars.tags import Call, Constant, Expression, Path, Tag
from registry.transfer.readers.handlebars.translation import Mark, Translation
from registry.transfer.readers.handlebars.tree import Block, Branch, Node
from registry.transfer.readers.handlebars.values import NOTHING, ROOT, Unconvertible, Value
from registry.transfer.readers.handlebars.writing import Piece, Statement

MAX_PARTIAL_DEPTH = 8

_LIST_ASSUMED = "is read as a list, because no schema says what it is."


class _Test(NamedTuple):
    """A condition and its opposite, each with its branch's scope. One that is known already is a bool."""

    holds: str | bool
    fails: str | bool
    then: Scope
    otherwise: Scope

    def negated(self) -> "_Test":
        return _Test(self.fails, self.holds, self.otherwise, self.then)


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
        context = self.value(_only(call), scope, tag) if call.arguments else scope.contexts[-1]
        if call.options:
            arguments = {name: self.value(each, scope, tag) for name, each in call.options.items()}
            context = Value("", sure=True, owner=context, arguments=arguments)
        text = self._find_partial(call.name)
        lines = text.split("\n")
        self.count(tag, len(text) + len(lines) * len(tag.indent or ""))
        if tag.indent:
            text = "\n".join(tag.indent + line for line in lines).removesuffix(tag.indent * (not lines[-1]))
        nodes = tree.nest(tags.scan(text, where=f"{tag.place}: in the partial {call.name[:60]}, line"))
        if tag.indent and any(
            isinstance(node, Block) or getattr(node, "kind", "") == "print" for node in nodes
        ):
            self.remark(tag, "is indented line by line, but the further lines of a value are not.")
        return self.nodes(nodes, replace(scope, contexts=(context,), aliases={}, partials=scope.partials + 1))

    def block(self, block: Block, scope: Scope) -> Iterable[Piece | Mark]:
        first, *others = block.branches
        # `{{else if a}}` opens a block of its own, which is all that the `else` holds.
        rest = (
            [Branch(others[0].tag, [Block(others, block.closing)])]
            if others and others[0].tag.call.name
            else others
        )
        then, otherwise = first, rest[0] if rest else Branch(block.closing)
        if first.tag.kind == "inverse":
            then, otherwise = Branch(first.tag, otherwise.nodes), Branch(otherwise.tag, first.nodes)
        call, tag = first.tag.call, first.tag
        helper = call.name if call.arguments else self._implied_helper(tag, then.nodes, scope)
        if helper in ("ifEquals", "unlessEquals") and len(call.arguments) == 2:
            left, right = (self.value(each, scope, tag) for each in call.arguments)
            test = self._equality(left, right, scope)
        elif helper in ("if", "unless", "with", "each", "given"):
            value = self.value(_only(call) if call.arguments else call.head, scope, tag)
            self.tests(value)
            if helper == "each" and not value.constant:
                return self._loop(value, then, otherwise, block.closing, scope)
            test = self._test(helper, value, call, scope)
        else:
            raise _unknown(call)
        test = test.negated() if helper.startswith("unless") else test
        return self._condition(test, then, otherwise, block.closing)

    def _implied_helper(self, tag: Tag, body: list[Node], scope: Scope) -> str:
        """`{{#name}}` loops over a list, tests true or false, and goes into any other value."""
        if tag.call.name in ("if", "unless", "with", "each"):
            raise Unconvertible("takes exactly one argument.")
        if kind := scope.resolve(tag.call.head).kind:
            return {"array": "each", "boolean": "if"}.get(kind, "given")
        if not all(isinstance(node, tree.Text) for node in body):
            raise Unconvertible(
                "could be a loop or a condition. Write #each, #if or #with, or declare its type."
            )
        self.remark(tag, "is read as a condition, because no schema says what it is.")
        return "if"

    def _test(self, helper: str, value: Value, call: Call, scope: Scope) -> _Test:
        inside, outside = scope.given(value), replace(scope, in_block=True)
        with_number = helper == "with" and (value.kind == "number" or value.code == "0")
        zero_too = with_number or call.options.get("includeZero") == Constant(True)
        if value.constant:
            held = value.constant.value
            holds = helper != "each" and (bool(held) or (zero_too and value.code == "0"))
            return _Test(holds, not holds, self._entered(helper, value, call, scope), scope)
        if not value.code:
            return _Test(True, False, self._entered(helper, value, call, scope), scope)
        holds_if = value.is_there() if helper == "given" else value.is_true(zero_too)
        return _Test(holds_if, _opposite(holds_if), self._entered(helper, value, call, inside), outside)

    def _entered(self, helper: str, value: Value, call: Call, scope: Scope) -> Scope:
        if helper not in ("with", "given"):
            return scope
        return replace(
            scope.within(value), aliases={**scope.aliases, **dict.fromkeys(call.aliases[:1], value)}
        )

    def _equality(self, left: Value, right: Value, scope: Scope) -> _Test:
        if left.constant and right.constant:
            return _Test(left.code == right.code, left.code != right.code, scope, scope)
        left, right = (right, left) if left.constant else (left, right)
        self.tests(left)
        self.tests(right)
        inside = replace(scope, in_block=True)
        # Jinja's == takes true for 1, and tells a missing value from null.
        if {left.kind, right.kind} == {"boolean", "number"}:
            return _Test(False, True, scope, scope)
        if right.code in ("true", "false", "none"):
            subject = left.or_else("none") if right.code == "none" and not left.is_input else left.operand
            return _Test(f"{subject} is {right.code}", f"{subject} is not {right.code}", inside, inside)
        then = scope.given(left) if right.sure else inside
        return _Test(f"{left.operand} == {right.operand}", f"{left.operand} != {right.operand}", then, inside)

    def _condition(
        self, test: _Test, then: Branch, otherwise: Branch, closing: Tag
    ) -> Iterator[Piece | Mark]:
        if isinstance(test.holds, bool):
            yield from self.nodes(
                *((then.nodes, test.then) if test.holds else (otherwise.nodes, test.otherwise))
            )
            return
        if not then.nodes:
            test, then, otherwise = test.negated(), Branch(then.tag, otherwise.nodes), Branch(closing)
        yield Statement(f"if {test.holds}", then.tag.indent)
        yield from self.nodes(then.nodes, test.then)
        rest = list(self.nodes(otherwise.nodes, test.otherwise))
        yield from [Statement("else", otherwise.tag.indent), *rest] if any(rest) else []
        yield Statement("endif", closing.indent)

    def _loop(
        self, over: Value, body: Branch, otherwise: Branch, closing: Tag, scope: Scope
    ) -> Iterator[Piece | Mark]:
        names = body.tag.call.aliases[:2]
        inside = scope.looping(over, *names)
        loop = inside.loops[-1]
        meanings: list[Value | Loop] = [inside.contexts[-1], loop]
        aliases = dict(zip(names, meanings, strict=False))
        pieces = list(self.nodes(body.nodes, replace(inside, aliases={**scope.aliases, **aliases})))
        if not over.kind and not loop.uses_key:
            self.remark(body.tag, _LIST_ASSUMED)
        # Jinja would go through the letters of a text.
        yield from self.loop_start(loop, over.operand if over.kind in ("", "array") else "[]", body.tag)
        yield from pieces
        if any(rest := list(self.nodes(otherwise.nodes, replace(scope, in_block=True)))):
            yield from [Statement("else", otherwise.tag.indent), *rest]
        yield Statement("endfor", closing.indent)


def _opposite(condition: str) -> str:
    if " or " in condition:
        return f"not ({condition})"
    return f"not {condition}"


def _only(call: Call) -> Expression:
    if len(call.arguments) != 1:
        raise Unconvertible("takes exactly one argument.")
    return call.arguments[0]


def _unknown(call: Call) -> Unconvertible:
    if call.name in ("json", "lookup", "ifEquals", "unlessEquals", "if", "unless", "each", "with"):
        return Unconvertible(f"is not how {call.name} is written.")
    advice = "Work the value out in code, and pass it as an input."
    return Unconvertible(f"calls {call.name[:60]}, a helper that only the application has. {advice}")
