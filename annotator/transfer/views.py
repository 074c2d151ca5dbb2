"""The Data page, and its uploads, downloads and erasures."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST
from rest_framework.exceptions import ValidationError

from annotator.core.pages import paginate_items, redirect_to_page
from annotator.episodes.packs import get_current_packs
from annotator.episodes.runs import rename_run
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.syntax import format_term, join_filters
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_superseded
from annotator.transfer.downloads import build_export_response, build_release_response
from annotator.transfer.erase import apply_erasure
from annotator.transfer.erase_plan import LIST_CHANGED, plan_erasure
from annotator.transfer.exporting import EXPORT_KINDS
from annotator.transfer.receiving import receive_files
from annotator.transfer.serializers import UploadQuery
from annotator.transfer.uploading import build_error_event, stream_import_events
from evaluation.errors import InputError
from evaluation.readers import limits
from evaluation.temporary_directories import LockedTemporaryDirectory


@project_page(Role.REVIEWER)
def show_data_page(request: MemberRequest, project: Project, status: int = 200) -> HttpResponse:
    table = RaterTable(project)
    current_counts = table.facts.run.count_values(~get_superseded(table))
    counts = {run: current_counts.get(run, 0) for run in table.facts.run.count_values()}
    page = paginate_items(request, sorted(counts, key=lambda run: -run.pk))
    context = {
        "page": page,
        "runs": [(run, counts[run], format_term("run", run.name)) for run in page],
        "unbound": [run.name for run in counts if not run.pack],
        "packs": get_current_packs(project),
        "studies": project.studies.order_by("-pk"),
        "kinds": EXPORT_KINDS,
        "file_limit": limits.MAX_FILE_BYTES,
    }
    return render(request, "transfer/data.html", context, status=status)


@require_GET
@project_page(Role.REVIEWER)
def download_export(request: MemberRequest, project: Project, kind: str) -> HttpResponseBase:
    return _serve_download(
        request, lambda: build_export_response(request.member, kind, request.GET)
    )


@require_GET
@project_page(Role.REVIEWER)
def download_release(request: MemberRequest, project: Project) -> HttpResponseBase:
    return _serve_download(request, lambda: build_release_response(request.member, request.GET))


def _serve_download(
    request: MemberRequest, respond: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    try:
        return respond()
    except InputError as error:
        messages.error(request, str(error))
    except ValidationError as error:
        messages.error(request, f"Check these choices: {', '.join(map(str, error.detail))}.")
    return show_data_page(request, request.member.project.name, status=400)


@require_POST
@project_page(Role.REVIEWER)
def submit_run_name(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    run = get_object_or_404(project.runs, pk=pk)
    try:
        rename_run(run, request.POST.get("name", ""), by=request.user)
        messages.success(request, f"The run is now named {run.name}.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect_to_page(request, "data", project.name)


@project_page(Role.OWNER)
def erase_episodes(request: MemberRequest, project: Project) -> HttpResponse:
    where = request.POST.get("where", request.GET.get("where", ""))
    context: dict[str, Any] = {"where": where}
    try:
        erasure = plan_erasure(project, where)
    except InputError as error:
        return render(request, "transfer/erase.html", context | {"error": error}, status=400)
    if request.method == "POST":
        if request.POST.get("shown") == erasure.fingerprint:
            for warning in apply_erasure(project, request.user, erasure):
                messages.warning(request, warning)
            messages.success(request, f"Erased {erasure}.")
            return redirect("data", project.name)
        context["error"] = LIST_CHANGED
    page = paginate_items(request, erasure.episodes)
    rows = [
        (row, join_filters(where, format_term("episode", row.identity.key, negated=True)))
        for row in page
    ]
    context |= {"erasure": erasure, "page": page, "rows": rows}
    return render(request, "transfer/erase.html", context)


@require_POST
@project_page(Role.REVIEWER)
def upload_files(request: MemberRequest, project: Project) -> HttpResponseBase:
    directory = LockedTemporaryDirectory()
    try:
        path = receive_files(request, directory.path)
        options = UploadQuery(data=request.GET).to_options()
        events = stream_import_events(request.member, path, options)
    except (InputError, ValidationError) as error:
        events = iter([build_error_event(error)])

    def encode_events() -> Iterator[bytes]:
        with directory:
            yield from (msgspec.json.encode(event) + b"\n" for event in events)

    headers = {"X-Accel-Buffering": "no"}
    return StreamingHttpResponse(
        encode_events(), content_type="application/x-ndjson", headers=headers
    )
