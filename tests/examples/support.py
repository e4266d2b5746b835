from tests.decisions.schemas import route
from tests.support.jobs import run_jobs

ENTRY = "/registries/support/entries/route"
CASES = {"charged twice": "billing", "parcel late": "delivery", "courier rude": "delivery"}
REWORDED = route(billing="charged refund invoice", delivery="parcel late lost courier")


def open_draft(api, content, entry=ENTRY):
    return "/drafts/" + api.post(f"{entry}/drafts", json={"content": content}).json()["id"]


def add(api, cases=CASES):
    examples = [{"inputs": {"message": message}, "expected": expected} for message, expected in cases.items()]
    return api.post(f"{ENTRY}/examples", json={"examples": examples})


def expectations(api):
    return {
        each["inputs"]["message"]: each["expected"] for each in api.get(f"{ENTRY}/examples").json()["results"]
    }


def evaluate(api, candidate, entry=ENTRY, **options):
    """Runs an evaluation to its end in this process. A draft may be given by its path."""
    body = {"candidate": candidate.replace("/drafts/", "draft:"), **options}
    started = api.post(f"{entry}/evaluations", json=body)
    assert started.status_code == 201, started.json()
    run_jobs()
    return api.get(f"/evaluations/{started.json()['id']}").json()


def cases_of(api, evaluation, show="all"):
    return api.get(f"/evaluations/{evaluation['id']}/cases?limit=500&show={show}").json()["results"]


def score(side):
    return side["passed"], side["total"]
