"""Prompty, GitHub Models and LangChain files, from the import to a caller."""

from registry.transfer.readers import sources
from tests.support.world import PUBLIC_DATA, Api, needs_public_data
from tests.transfer.reading import HISTORY, said
from tests.transfer.support import brief, run_import

FILES = {
    "chat.prompty": "---\nname: Support chat\ninputs: {past: {kind: thread}}\n---\n"
    "{% if vip %}\nBe warm.\n{% endif %}\n{{past}}\nuser:\n{{q}}",
    "triage.prompt.yml": "messages: [{role: user, content: '{{q}} {{#kept}}'}]\n"
    "testData: [{q: A, expected: B}]",
    "sum.yaml": "_type: prompt\ntemplate: '{q} {{% kept %}}'",
}


def test_they_are_published_and_served_and_a_second_import_changes_nothing(world):
    api = Api(world.key())

    assert brief(run_import(world.access, FILES)) == [
        f"created {name}@1.0.0" for name in ("chat", "sum", "triage")
    ]
    assert {each.status for each in run_import(world.access, FILES)} == {"unchanged"}

    def render(name):
        inputs = {"q": "Q", "vip": True, "past": HISTORY}
        answer = api.post("/render", json={"ref": f"support/{name}@latest", "inputs": inputs})
        assert answer.status_code == 200, answer.content
        return answer.json()

    assert render("chat")["messages"] == [*said(("system", "Be warm.")), *HISTORY, *said(("user", "Q"))]
    assert render("triage")["messages"] == said(("user", "Q {{#kept}}"))
    assert render("sum")["text"] == "Q {% kept %}"
    entries = world.access.registry.entries
    assert entries.get(name="chat").title == "Support chat"
    assert [(each.inputs, each.expected) for each in entries.get(name="triage").examples.all()] == [
        ({"q": "A"}, "B")
    ]


@needs_public_data
def test_every_public_prompty_and_github_models_file_comes_in(world):
    outcomes = [
        outcome
        for folder in ("prompty", "github-models")
        for outcome in run_import(world.access, sources.read_path(PUBLIC_DATA / "prompts" / folder))
    ]

    assert [each.source for each in outcomes if each.troubled or each.status != "created"] == [
        "shared_connection.json"
    ]
