from django.urls import include, path

from registry.web import drafts, editor, entries, home, labels, registries
from registry.web.views import DRAFT, ENTRY

urlpatterns = [
    path("", include("registry.web.accounts.urls")),
    path("", include("registry.web.settings.urls")),
    path("", include("registry.web.decisions.urls")),
    path("", include("registry.web.rollouts")),
    path("", include("registry.web.transfer")),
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
