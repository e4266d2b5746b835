from django.urls import path

from registry.web.decisions import log, statistics
from registry.web.evaluations import examples, workbench
from registry.web.shortcuts import DRAFT, ENTRY

urlpatterns = [
    path("r/<slug>/-/decisions", log.records),
    path(f"{ENTRY}/decisions", log.records),
    path(f"{ENTRY}/decision", log.record),
    path(f"{ENTRY}/statistics", statistics.overview),
    path(f"{ENTRY}/examples", examples.overview),
    path(f"{DRAFT}/workbench", workbench.panels),
    path(f"{DRAFT}/try/fields", workbench.fields),
    path(f"{DRAFT}/try", workbench.try_once),
    path(f"{DRAFT}/examples", workbench.upload),
    path(f"{DRAFT}/trials", workbench.start_trial),
    path(f"{DRAFT}/trials/<int:trial>", workbench.advance_trial),
]
