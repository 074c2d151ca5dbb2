from django.urls import URLPattern, path

from annotator.domains.views import drafting, editor, overview, schemas, write_results

pages = [
    path("domains/", overview.list_packs, name="packs"),
    path("domains/runs/<int:pk>/pack/", overview.set_run_pack, name="choose-pack"),
    path("domains/runs/<int:pk>/start/", editor.start_pack, name="start-pack"),
    path("domains/runs/<int:pk>/draft/", drafting.start_rule_draft, name="start-rule-draft"),
    path("domains/drafts/<int:pk>/", drafting.show_rule_draft, name="rule-draft"),
    path("domains/drafts/jobs/<int:pk>/", drafting.control_drafting, name="control-drafting"),
    path("domains/packs/new/", editor.edit_pack, name="new-pack"),
    path("domains/packs/<int:pk>/", editor.edit_pack, name="pack"),
    path("domains/results/", write_results.show_write_results, name="write-results"),
    path("domains/results/state/", write_results.set_result_state, name="set-result-state"),
    path("domains/schemas/", schemas.show_schemas, name="schemas"),
    path("domains/schemas/<int:pk>/remove/", schemas.remove_schemas, name="remove-schemas"),
    path(
        "domains/drifts/<int:pk>/acknowledge/", schemas.acknowledge_drift, name="acknowledge-drift"
    ),
    path("domains/gold/", overview.show_suspect_gold, name="gold"),
]
api: list[URLPattern] = []
