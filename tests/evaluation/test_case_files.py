"""What is particular to a suite's tables. tests/examples/test_case_files.py has what both sources read."""

import openpyxl

from tests.evaluation.support import answers

HEADER = "question,expected action,Owner\n"
ROWS = ["Why was I charged?,ask,a\n", "Где заказ?,ask,b\n", "Twice?,ask,c\n", "Twice?,refund,d\n"]


def statuses(project, *texts):
    names = [project.write(f"cases{number}.csv", text).name for number, text in enumerate(texts)]
    project.suite(names, defaults={"script": [answers()]})
    return {case["id"]: case["status"] for case in project.eval().json["cases"]}


def test_ids_survive_sorting_inserting_and_moving_rows(project, capsys):
    first = statuses(project, "Cases for March\n" + HEADER + "".join(ROWS))
    assert "Not used: the column Owner." in capsys.readouterr().err
    assert list(first.values()) == ["passed", "passed", "passed", "failed"]
    # Recordings are named by it.
    assert next(iter(first)) == "why-was-i-charged-821d8096"
    moved = statuses(project, HEADER + "New?,ask,e\n" + ROWS[3], HEADER + "".join(ROWS[2::-1]))
    assert first.items() < moved.items()


def test_an_id_survives_a_change_of_checks_and_a_row_may_come_twice(project):
    (name,) = statuses(project, HEADER + ROWS[0])
    assert statuses(project, "Notes,contains,question\nnew,order,Why was I charged?\nlater,,\n") == {
        name: "passed"
    }
    assert list(statuses(project, HEADER + ROWS[0] * 2).values()) == ["passed"] * 2
    assert list(statuses(project, f"id,{HEADER}mine,{ROWS[1]},{ROWS[0]}")) == ["mine", name]


def test_expect_rubric_scores_evidence_and_a_rubric_column_is_graded(project):
    project.write(
        "cases.csv",
        "question,expect.rubric,expect.scores.evidence,rubric: tone\nWhy?,Supported.,50%,Polite.\n",
    )
    grade = {"output": {"reasoning": "So so.", "score": 6}}
    project.suite("cases.csv", defaults={"script": [answers(), grade, grade]})
    outcome = project.eval()
    assert outcome.case["scores"]["evidence"] == 0.6
    assert outcome.reasons == "The rubric tone gave 0.6, and needs 0.7: So so."


def test_a_sheet_of_notes_is_reported_and_one_of_checks_without_inputs_is_refused(project, capsys):
    book = openpyxl.Workbook()
    for row in (["question", "contains"], ["Why?", "order"]):
        book.active.append(row)
    other = book.create_sheet("About")
    other.append(["Notes", "Owner"])
    book.save(project.root / "cases.xlsx")
    project.suite("cases.xlsx", defaults={"script": [answers()]})
    assert project.eval().status == 0
    assert "The sheet About was not read" in capsys.readouterr().err
    other.append(["qestion", "contains"])
    book.save(project.root / "cases.xlsx")
    assert "the sheet About cannot be read" in project.eval().refused("SUITE_INVALID")
