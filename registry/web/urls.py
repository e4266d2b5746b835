from importlib.util import find_spec

from django.urls import include, path

from registry.web import drafts, editor, entries, home, labels, registries

ENTRY = "r/<slug>/<name>"
DRAFT = f"{ENTRY}/drafts/<id>"

_AREAS = ("accounts.urls", "settings.urls", "decisions", "rollouts", "transfer")

urlpatterns = [
    *(
        path("", include(f"registry.web.{area}"))
        for area in _AREAS
        if find_spec(f"registry.web.{area.partition('.')[0]}")
    ),
    path("", home.home),
    path("search", home.search),
    path("registries/new", home.new_registry),
    path("r/<slug>", registries.registry),
    path("r/<slug>/", registries.unknown, {"rest": ""}),
    path("r/<slug>/-/new", registries.new_entry),
    path(f"{ENTRY}@<selector>", entries.version),
    path(ENTRY, entries.version),
    path(f"{ENTRY}/versions", entries.versions),
    path(f"{ENTRY}/callers", entries.callers),
    path(f"{ENTRY}/compare", entries.compare),
    path(f"{ENTRY}/details", entries.details),
    path(f"{ENTRY}/labels", labels.overview),
    path(f"{ENTRY}/labels/move", labels.move),
    path(f"{ENTRY}/labels/remove", labels.remove),
    path(f"{ENTRY}/versions/<number>/withdraw", labels.withdraw),
    path(f"{ENTRY}/versions/<number>/restore", labels.restore),
    path(f"{ENTRY}/includable", editor.includable),
    path(f"{ENTRY}/drafts/new", drafts.new),
    path(DRAFT, editor.editor),
    path(f"{DRAFT}/save", editor.save),
    path(f"{DRAFT}/inspect", editor.inspect),
    path(f"{DRAFT}/fork", editor.fork),
    path(f"{DRAFT}/publish", drafts.review),
    path(f"{DRAFT}/discard", drafts.discard),
    path("r/<slug>/<path:rest>", registries.unknown),
]
