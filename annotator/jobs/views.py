"""The health check and the job progress fragment that pages poll."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render

from annotator.jobs.models import Worker
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role


@login_not_required
def check_health(request: HttpRequest) -> HttpResponse:
    """Report database and worker status. Labelling needs no worker, so having none isn't a 503."""
    try:
        worker_count = Worker.objects.filter_alive().count()
    except DatabaseError:
        return JsonResponse({"status": "down", "database": False, "workers": None}, status=503)
    status = "ok" if worker_count else "no worker"
    return JsonResponse({"status": status, "database": True, "workers": worker_count})


@project_page(Role.REVIEWER)
def show_job_progress(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs, pk=pk)
    response = render(request, "jobs/job.html", {"job": job})
    if not job.is_active:
        response["HX-Trigger"] = "job-finished"
    return response
