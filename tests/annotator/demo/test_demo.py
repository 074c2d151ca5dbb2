from datetime import date

import pytest
from django.apps import apps
from django.test import Client

from annotator.demo.seeding import seed_demo
from annotator.jobs.planning import plan_jobs
from annotator.jobs.registry import load_job_kinds
from annotator.labeling.leasing import lease_next_assignment
from annotator.labeling.participant_context import get_participant_or_404
from annotator.projects import invitations
from annotator.projects.models import Project, User
from annotator.raters.selection import select_episodes
from annotator.scoring.local_scoring import score_batch
from annotator.transfer.exporting import EXPORT_KINDS, create_export
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.options import ImportOptions
from evaluation.errors import InputError
from tests.builders import episode, user


def count_rows():
    return {model: model._base_manager.count() for model in apps.get_models()}


@pytest.mark.slow
def test_the_demo_is_whole_says_what_it_is_and_waits_for_an_owner_who_comes_later(
    project, client_as, tmp_path, monkeypatch
):
    def score_beside_a_worker(*arguments):
        plan_jobs(load_job_kinds()["score"])  # its jobs are still pending when the suite is frozen
        score_batch(*arguments)

    monkeypatch.setattr("annotator.demo.seeding.score_batch", score_beside_a_worker)
    demo = seed_demo()
    before = count_rows()
    seed_demo()
    assert count_rows() == before
    assert not project.episodes.exists()
    assert demo.suites.get().name == "simulated-suite"

    table = select_episodes(demo).table
    weeks = {date.fromisoformat(day).isocalendar().week for day in table.facts.day.values}
    assert (table.study.name, table.study.rounds.count(), len(weeks)) == ("simulated-labels", 4, 4)
    assert len(select_episodes(demo, "is:labelled")) == 144
    assert len(select_episodes(demo, "wrong:simulated-judge")) > 0
    assert len(select_episodes(demo, "is:conflict")) > 0
    assert len(select_episodes(demo, "simulated-judge:pass native:fail gate:forbidden.block")) > 0

    for kind in EXPORT_KINDS:
        lines = b"".join(
            create_export(demo, None, kind=kind, file_format="csv").chunks
        ).splitlines()
        assert len(lines) > 80
        assert all(b"simulated" in line for line in lines[1:]), kind

    secret = invitations.create_first_owner_link(project).rstrip("/").rpartition("/")[2]
    invitations.accept_invitation(
        invitations.find_invitation(secret), first := User(username="first")
    )
    owner = client_as("owner")
    for name in (first.username, "owner"):
        member = demo.members.get(user__username=name, role="owner")
        assert lease_next_assignment(get_participant_or_404(member, "your-turn"))
    pages = [link.url for link in owner.get("/p/demo/").context["navigation"]]
    for url in [*pages, "/p/demo/label/your-turn/", "/p/demo/report.html"]:
        assert any(
            notice in owner.get(url).content.decode()
            for notice in ("This is a demo.", "Demo: simulated", "a simulated demo")
        ), url
    assert "This is a demo." not in owner.get("/p/default/").content.decode()

    (path := tmp_path / "real.json").write_text('{"messages": [{"role": "user", "content": "Hi"}]}')
    with pytest.raises(InputError, match="simulated demo"):
        import_episodes(demo, path, ImportOptions())


def test_a_project_with_real_episodes_is_rejected(project, seed_episodes):
    seed_episodes([episode(user("A real one."))])
    with pytest.raises(InputError, match="never mixed"):
        seed_demo("default")
    assert (project.episodes.count(), Project.objects.get().is_demo) == (1, False)


def test_the_button_is_for_owners_and_takes_over_nobodys_project(client_as):
    assert client_as("reviewer").post("/demo/").status_code == 403
    assert client_as("owner").get("/demo/").status_code == 405
    assert Client().post("/demo/").url.startswith("/sign-in/")
    existing = Project.objects.create(name="demo")
    assert client_as("owner").post("/demo/").url == "/projects/"
    assert not existing.members.exists()
