"""Every route, with the lowest access level that may read it and that may write to it."""

from django.urls import URLResolver, get_resolver, reverse

ANONYMOUS, NON_MEMBER, ANNOTATOR, REVIEWER, OWNER = ACCESS_LEVELS = range(5)
LEVEL_NAMES = ["anonymous", "non-member", "annotator", "reviewer", "owner"]
TOKEN_ONLY = OWNER + 1  # no session is admitted

_BY_ACCESS = {
    (ANONYMOUS, ANONYMOUS): """
        api-docs episode-schema health join oidc-callback oidc-join oidc-sign-in plotly schema
        sign-in
    """,
    # A non-member is signed in, and owns another project.
    (NON_MEMBER, NON_MEMBER): "demo home oidc-link password projects sign-out",
    (ANNOTATOR, ANNOTATOR): """
        api-label api-next api-skip api-study-rubric create-token difference differences label
        label-home label-queue label-sheet revoke-token settings
    """,
    (REVIEWER, REVIEWER): """
        adjudicate api-adjudicate api-annotators api-conflicts api-episode api-episodes api-export
        api-gate-check api-judging-estimate api-labels api-rename-run api-report
        api-rubric api-sample api-studies api-study api-verdicts blind-spots case compare-evaluators
        compare-runs conflicts data delete-monitor episodes evaluator evaluator-costs evaluators
        export filter-suggestions forecast-judging gates gold job judging-progress monitor
        monitor-failures pairwise statistics trend
        api-modes change-mode mode modes
        monitor-schemas new-study overview packs release rename-run report revise-rubric rubric
        rubric-version runs saved-monitor slices studies study suite suites upload
        withdraw-diagnosis api-diagnoses api-diagnosis api-compare-runs api-compare-evaluators
        create-ingest-token receiver-status api-runs api-rounds rounds
        evaluator-version experiment forecast-experiment api-experiment-estimate
        write-results suspect-labels refer-label set-causes
    """,
    (REVIEWER, OWNER): """
        api-evaluators api-judging api-judgings new-pack pack schemas simulation simulations
        api-release rule-draft api-experiments api-experiment api-promote-version propose-modes
    """,
    (TOKEN_ONLY, TOKEN_ONLY): "otlp-logs otlp-traces",
    (OWNER, OWNER): """
        live-judge promote-version start-experiment control-experiment control-proposing
        accept-baseline acknowledge-drift api-erase api-exclusions change-member change-simulation
        change-study choose-pack control-judging delete-suite edit-evaluator erase invite
        redaction new-evaluator remove-schemas start-judging start-pack train-router try-out
        audit-log reset-password revoke-invitation
        set-result-state start-rule-draft control-drafting
    """,
}
ACCESS = {name: access for access, names in _BY_ACCESS.items() for name in names.split()}
_EXCEPTIONS = {("api-study", "DELETE"): OWNER}


def get_required_level(name, method):
    return _EXCEPTIONS.get((name, method), ACCESS[name][method != "GET"])


def iter_routes(resolver=None, inherited=()):
    """Yield each route's name and the names of its parameters."""
    for pattern in (resolver or get_resolver()).url_patterns:
        parameters = (*inherited, *pattern.pattern.regex.groupindex)
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern, parameters)
        else:
            yield pattern.name, parameters


def build_urls(seeded, username):
    """Return a valid URL for every route, by name, preferring objects that `username` owns."""
    values = seeded.get_url_parameters(username)
    return {
        name: reverse(
            name, kwargs={key: values.get((name, key), values.get(key)) for key in parameters}
        )
        for name, parameters in iter_routes()
    }
