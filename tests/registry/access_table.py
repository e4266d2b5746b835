"""Who may use each route of the URL map. `test_access.py` sends every row as everybody."""

from tests.support.world import prompt

KEYS = ["read key", "decide key", "publish key", "admin key"]
GRANTED = ["reader", "editor", "publisher", "registry admin"]
MEMBERS = ["member", "releaser", "organization admin", "team editor", *GRANTED]
OUTSIDERS = ["anonymous", "stranger", "rival admin", "rival key"]

EVERYONE = frozenset([*KEYS, "key for elsewhere", *MEMBERS, *OUTSIDERS])
ANY_KEY = frozenset(name for name in EVERYONE if "key" in name)
SIGNED_IN = EVERYONE - ANY_KEY - {"anonymous"}
NOBODY = frozenset()

# In the private registry `support`.
READ = frozenset([*GRANTED, "team editor", *KEYS])
OBSERVE = READ - {"read key"}
DECIDE = OBSERVE - {"reader"}
EDIT = DECIDE - {"decide key"}
PUBLISH = EDIT - {"editor", "team editor"}
ADMINISTER = frozenset(["registry admin", "admin key"])
GRANT = ADMINISTER | {"organization admin"}
# Langfuse's SDKs can only send a key.
READ_BY_KEY, PUBLISH_BY_KEY = READ & ANY_KEY, PUBLISH & ANY_KEY
# Who is let in once it is public, by the set above or by a row's path.
WHEN_PUBLIC = {
    READ: EVERYONE,
    READ_BY_KEY: ANY_KEY,
    DECIDE: DECIDE | {"rival key", "key for elsewhere"},
    # Another organization sees the decisions that it made itself, and none of ours.
    **dict.fromkeys(
        ["/api/v1/decisions?schema=support/triage", "/api/v1/registries/support/entries/triage/statistics"],
        OBSERVE | {"rival admin", "rival key"},
    ),
    "/api/v1/registries/support/export": EVERYONE - {"anonymous"},
}

# In the organization `acme`.
BELONG = frozenset([*MEMBERS, *KEYS, "key for elsewhere"])
CREATE = frozenset([*MEMBERS, "admin key"])
MANAGE = frozenset(["organization admin", "admin key"])
MANAGE_KEYS = MANAGE | {"key for elsewhere"}
RELEASE = MANAGE | {"releaser", "publish key"}
ADMIT = RELEASE | {"decide key", "key for elsewhere"}

# Each row is a method, a path, a body and who succeeds. Names in braces, and a body that is a name, come from
# the scenery.
V1 = "/api/v1"
R = f"{V1}/registries/support"
E = f"{R}/entries/greeting"
SCHEMA = f"{R}/entries/triage"
DRAFT = f"{V1}/drafts/{{draft}}"
SCHEMA_DRAFT = f"{V1}/drafts/{{schema_draft}}"
LANGFUSE = "/api/public/v2/prompts"
NEW = {"content": prompt("New")}
INPUTS = {"inputs": {"message": "I was charged twice"}}

REGISTRY_CALLS = [
    ("GET", f"{V1}/resolve/support/greeting", None, READ),
    ("GET", f"{V1}/content/support/triage", None, READ),
    ("POST", f"{V1}/render", {"ref": "support/greeting"}, READ),
    ("GET", R, None, READ),
    ("GET", f"{R}/entries", None, READ),
    ("GET", f"{R}/export", None, READ),
    ("GET", E, None, READ),
    ("GET", f"{E}/versions", None, READ),
    ("GET", f"{E}/labels", None, READ),
    ("GET", f"{E}/compare?from=1.0.0&to=latest", None, READ),
    ("GET", "/beta/litellm_prompt_management?prompt_id=support/greeting@latest", None, READ),
    ("GET", f"{E}/label-history", None, OBSERVE),
    ("GET", f"{E}/callers", None, OBSERVE),
    ("GET", f"{SCHEMA}/statistics", None, OBSERVE),
    ("GET", f"{V1}/decisions?schema=support/triage", None, OBSERVE),
    ("POST", f"{V1}/decisions", {"schema": "support/triage", **INPUTS}, DECIDE),
    ("POST", f"{V1}/decision-log", "reported", DECIDE),
    ("PATCH", E, {"title": "Hello"}, EDIT),
    ("GET", f"{E}/compare?from=1.0.0&to=draft:{{draft}}", None, EDIT),
    ("GET", f"{E}/drafts", None, EDIT),
    ("POST", f"{E}/drafts", NEW, EDIT),
    ("GET", DRAFT, None, EDIT),
    ("PATCH", DRAFT, {"revision": 2, **NEW}, EDIT),
    ("DELETE", DRAFT, None, EDIT),
    ("GET", f"{DRAFT}/revisions", None, EDIT),
    ("GET", f"{DRAFT}/revisions/1", None, EDIT),
    ("POST", f"{DRAFT}/revisions/1/restore", {"revision": 2}, EDIT),
    ("GET", f"{R}/discarded-drafts", None, EDIT),
    ("POST", f"{V1}/drafts/{{discarded}}/restore", None, EDIT),
    ("GET", f"{SCHEMA}/examples", None, EDIT),
    ("POST", f"{SCHEMA}/examples", {"examples": [INPUTS]}, EDIT),
    ("PATCH", f"{SCHEMA}/examples/{{example}}", {"expected": "delivery"}, EDIT),
    ("DELETE", f"{SCHEMA}/examples/{{example}}", None, EDIT),
    ("GET", f"{SCHEMA}/checks", None, EDIT),
    ("PUT", f"{SCHEMA}/checks", {"expect": {"not_contains": "other"}}, EDIT),
    ("POST", f"{SCHEMA_DRAFT}/try", INPUTS, EDIT),
    ("GET", f"{SCHEMA}/evaluations", None, EDIT),
    ("POST", f"{SCHEMA}/evaluations", {"candidate": "latest"}, EDIT),
    ("GET", f"{V1}/evaluations/{{evaluation}}", None, EDIT),
    ("GET", f"{V1}/evaluations/{{evaluation}}/cases", None, EDIT),
    ("POST", f"{V1}/evaluations/{{evaluation}}/stop", None, EDIT),
    ("POST", f"{DRAFT}/publish", {"revision": 2}, PUBLISH),
    ("POST", f"{E}/versions", NEW, PUBLISH),
    ("PUT", f"{E}/versions/1.0.1/withdrawal", {"reason": "Rude"}, PUBLISH),
    ("DELETE", f"{E}/versions/1.0.2/withdrawal", None, PUBLISH),
    ("PUT", f"{E}/labels/staging", {"version": "1.0.1"}, PUBLISH),
    ("DELETE", f"{E}/labels/staging", None, PUBLISH),
    ("POST", f"{R}/import", {"items": [{"source": "new.md", "name": "new", **NEW}], "dryRun": True}, PUBLISH),
    ("PUT", f"{E}/labels/production", {"version": "1.0.1"}, ADMINISTER),
    ("DELETE", f"{E}/labels/production", None, ADMINISTER),
    ("DELETE", f"{DRAFT}/revisions", None, ADMINISTER),
    ("PATCH", R, {"description": "Ours"}, ADMINISTER),
    ("GET", f"{R}/audit", None, ADMINISTER),
    ("GET", f"{R}/grants", None, GRANT),
    ("PUT", f"{R}/grants/member@acme.example", {"role": "reader"}, GRANT),
    ("DELETE", f"{R}/grants/writers", None, GRANT),
    ("GET", "/api/public/projects", None, READ_BY_KEY),
    ("GET", LANGFUSE, None, READ_BY_KEY),
    ("GET", "/api/public/v3/prompts", None, READ_BY_KEY),
    ("GET", f"{LANGFUSE}/greeting", None, READ_BY_KEY),
    ("POST", LANGFUSE, {"name": "greeting", "prompt": "New"}, PUBLISH_BY_KEY),
    ("PATCH", f"{LANGFUSE}/greeting/versions/2", {"newLabels": ["staging"]}, PUBLISH_BY_KEY),
    # These show each caller only what that caller may read.
    ("GET", f"{V1}/registries", None, EVERYONE),
    ("GET", f"{V1}/changes", None, EVERYONE),
    ("POST", f"{V1}/resolve", {"refs": ["support/greeting"]}, EVERYONE),
    ("GET", f"{V1}/openapi.json", None, EVERYONE),
    ("GET", "/healthz", None, EVERYONE),
    # It takes the operator's token, for which no key or session will do.
    ("GET", "/metrics", None, NOBODY),
]

# These only ever refuse. Each row ends in the status for those who get that far.
REFUSED_CALLS = [
    ("DELETE", f"{LANGFUSE}/greeting", None, READ_BY_KEY, 405),
    ("POST", "/api/public/ingestion", {}, EVERYONE, 404),
    ("GET", f"{R}/nothing", None, READ, 404),
    ("GET", f"{V1}/nothing", None, EVERYONE, 404),
]

AGENT = f"{V1}/agents/advisor"
ORGANIZATION_CALLS = [
    ("GET", f"{V1}/organization", None, BELONG),
    ("PATCH", f"{V1}/organization", {"name": "Acme"}, MANAGE),
    ("POST", f"{V1}/registries", {"slug": "new"}, CREATE),
    ("GET", f"{V1}/keys", None, MANAGE_KEYS),
    ("POST", f"{V1}/keys", {"name": "New", "scope": "read", "registries": ["elsewhere"]}, MANAGE_KEYS),
    ("DELETE", f"{V1}/keys/{{key}}", None, MANAGE_KEYS),
    ("GET", f"{V1}/members", None, MANAGE),
    ("GET", f"{V1}/members/spare@acme.example/keys", None, MANAGE),
    ("PUT", f"{V1}/members/spare@acme.example", {"role": "admin"}, MANAGE),
    ("DELETE", f"{V1}/members/spare@acme.example", None, MANAGE),
    ("GET", f"{V1}/invitations", None, MANAGE),
    ("POST", f"{V1}/invitations", {"email": "new@acme.example"}, MANAGE),
    ("DELETE", f"{V1}/invitations/{{invitation}}", None, MANAGE),
    ("GET", f"{V1}/teams", None, MANAGE),
    ("POST", f"{V1}/teams", {"slug": "new"}, MANAGE),
    ("DELETE", f"{V1}/teams/writers", None, MANAGE),
    ("PUT", f"{V1}/teams/writers/members/spare@acme.example", None, MANAGE),
    ("DELETE", f"{V1}/teams/writers/members/spare@acme.example", None, MANAGE),
    ("GET", f"{V1}/audit", None, MANAGE),
    ("GET", f"{V1}/agents", None, BELONG),
    ("GET", AGENT, None, BELONG),
    ("GET", f"{AGENT}/release", None, BELONG),
    ("PUT", f"{AGENT}/runs/second", {"subject": "customer"}, ADMIT),
    ("PATCH", f"{AGENT}/runs/first", {"model": "fake-1"}, ADMIT),
    ("POST", f"{AGENT}/packages", "package", RELEASE),
    ("POST", f"{AGENT}/plans", "plan", RELEASE),
    ("POST", f"{AGENT}/activate", "activation", RELEASE),
    ("POST", f"{AGENT}/promote", None, RELEASE),
    ("POST", f"{AGENT}/rollback", None, RELEASE),
    ("POST", f"{V1}/deployments", "deployment", RELEASE),
    ("POST", f"{V1}/deployments/apply", "deployment", RELEASE),
]

# Each row is the methods that a page takes, its path, and who gets past its check of access.
P = "/r/support/greeting"
EDITOR = f"{P}/drafts/{{draft}}"
WORKBENCH = "/r/support/triage/drafts/{schema_draft}"
GET, POST, BOTH = ["GET"], ["POST"], ["GET", "POST"]
PAGES = [
    (GET, "/", SIGNED_IN),
    (GET, "/search?q=Hello", EVERYONE),
    # These are about the visitor's own account or organization.
    (BOTH, "/registries/new", SIGNED_IN),
    (GET, "/agents", SIGNED_IN),
    (BOTH, "/account", SIGNED_IN),
    (GET, "/welcome", MANAGE | {"rival admin"}),
    (POST, "/account/organization", BELONG),
    (BOTH, "/accounts/login/", EVERYONE),
    (POST, "/accounts/logout/", EVERYONE),
    # No identity provider is set, and the installation has its first admin.
    (POST, "/accounts/oidc/login/", NOBODY),
    (GET, "/accounts/oidc/callback/", NOBODY),
    (BOTH, "/setup/guessed", NOBODY),
    # The token is the credential, but an invitation cannot be taken under another address.
    (GET, "{invitation_link}", EVERYONE),
    (POST, "{invitation_link}", {"anonymous"}),
    (BOTH, "{reset_link}", EVERYONE),
    (GET, "/agents/advisor", BELONG),
    (POST, "/agents/advisor/promote", RELEASE),
    (POST, "/agents/advisor/rollback", RELEASE),
    (GET, "/plans/{plan_digest}", BELONG),
    (POST, "/plans/{plan_digest}/approve", RELEASE),
    # It only redirects.
    (GET, "/o/acme", EVERYONE),
    *((BOTH, f"/o/acme/{tab}", MANAGE) for tab in ("members", "teams", "registries", "keys", "general")),
    (GET, "/o/acme/audit", MANAGE),
    (GET, "/r/support", READ),
    (GET, "/r/support/", READ),
    (GET, f"{P}/no/page", NOBODY),
    (BOTH, "/r/support/-/new", EDIT),
    (GET, "/r/support/-/discarded", EDIT),
    (GET, "/r/support/-/decisions", OBSERVE),
    (BOTH, "/r/support/-/import", PUBLISH),
    # An upload is its maker's alone.
    (BOTH, "/r/support/-/import/{upload}", {"publisher"}),
    (POST, "/r/support/-/import/{upload}/step", {"publisher"}),
    (GET, "/r/support/-/export", READ),
    (BOTH, "/r/support/-/settings", GRANT),
    (BOTH, "/r/support/-/settings/rules", ADMINISTER),
    (GET, "/r/support/-/settings/audit", ADMINISTER),
    (GET, P, READ),
    (GET, f"{P}@1.0.0", READ),
    (GET, f"{P}/versions", READ),
    (GET, f"{P}/compare", READ),
    (GET, f"{P}/labels", READ),
    (GET, f"{P}/callers", OBSERVE),
    (BOTH, f"{P}/details", EDIT),
    (GET, f"{P}/includable", EDIT),
    (GET, f"{P}/drafts", EDIT),
    (BOTH, f"{P}/drafts/new", EDIT),
    (BOTH, f"{P}/versions/1.0.1/withdraw", PUBLISH),
    (BOTH, f"{P}/versions/1.0.2/restore", PUBLISH),
    (BOTH, f"{P}/labels/move?label=staging", PUBLISH),
    (BOTH, f"{P}/labels/remove?label=staging", PUBLISH),
    (GET, "/r/support/triage/decisions", OBSERVE),
    (GET, "/r/support/triage/decision?id={decision}", OBSERVE),
    (POST, "/r/support/triage/decision?id={decision}", EDIT),
    (GET, "/r/support/triage/statistics", OBSERVE),
    (BOTH, "/r/support/triage/examples", EDIT),
    (BOTH, "/r/support/triage/examples/{example}", EDIT),
    (GET, EDITOR, EDIT),
    (POST, f"{EDITOR}/save", EDIT),
    (GET, f"{EDITOR}/status", EDIT),
    (POST, f"{EDITOR}/arrived", EDIT),
    (POST, f"{EDITOR}/inspect", EDIT),
    (POST, f"{EDITOR}/syntax", EDIT),
    (POST, f"{EDITOR}/fork", EDIT),
    (GET, f"{EDITOR}/publish", EDIT),
    (POST, f"{EDITOR}/publish", PUBLISH),
    (POST, f"{EDITOR}/discard", EDIT),
    (GET, f"{EDITOR}/history", EDIT),
    (GET, f"{EDITOR}/history/1", EDIT),
    (POST, f"{EDITOR}/history/1/restore", EDIT),
    (POST, f"{EDITOR}/history/1/copy", EDIT),
    (POST, f"{EDITOR}/history/erase", ADMINISTER),
    (BOTH, f"{P}/drafts/{{discarded}}/bring-back", EDIT),
    (GET, f"{WORKBENCH}/workbench", EDIT),
    (POST, f"{WORKBENCH}/try", EDIT),
    (POST, f"{WORKBENCH}/try/fields", EDIT),
    (POST, f"{WORKBENCH}/try/keep", EDIT),
    (BOTH, f"{WORKBENCH}/examples", EDIT),
    (BOTH, "/r/support/triage/evaluations", EDIT),
    (BOTH, "/r/support/triage/evaluations/latest", EDIT),
    (GET, "/r/support/triage/evaluations/{evaluation}", EDIT),
    (POST, "/r/support/triage/evaluations/{evaluation}/stop", EDIT),
    (POST, "/r/support/triage/evaluations/{evaluation}/again", EDIT),
]
