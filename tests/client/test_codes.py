import ast
from functools import cache
from pathlib import Path

from imprint_client import ErrorCode

ROOT = Path(__file__).parents[2]


@cache
def source_nodes():
    files = (
        path
        for top in ("registry", "releases", "imprint_core", "client")
        for path in (ROOT / top).rglob("*.py")
    )
    return [
        (path.relative_to(ROOT), node) for path in files for node in ast.walk(ast.parse(path.read_bytes()))
    ]


def last_name(node):
    return getattr(node, "attr", getattr(node, "id", None))


def test_the_list_holds_exactly_the_codes_that_the_source_uses():
    attributes = (node for _, node in source_nodes() if isinstance(node, ast.Attribute))
    used = {node.attr for node in attributes if last_name(node.value) == "ErrorCode" and node.attr.isupper()}
    assert used == set(ErrorCode.__members__)


def test_no_error_is_made_with_a_bare_string_for_its_code():
    classes = [node for _, node in source_nodes() if isinstance(node, ast.ClassDef)]
    errors = {"ImprintError"}
    while more := {each.name for each in classes if errors & set(map(last_name, each.bases))} - errors:
        errors |= more
    codes = [
        (path, code)
        for path, node in source_nodes()
        if isinstance(node, ast.Call) and last_name(node.func) in errors
        for code in [*node.args[:1], *(keyword.value for keyword in node.keywords if keyword.arg == "code")]
    ]
    assert len(codes) > 100
    assert [
        f"{path}:{code.lineno}" for path, code in codes if isinstance(code, ast.Constant | ast.JoinedStr)
    ] == []
