"""A project with one object of every kind, so that every route has something to show."""

from importlib.metadata import version

import msgspec
from django.db import transaction
from django.utils import timezone

from annotator.domains.models import DRAFTING
from annotator.gating.simulations import add_simulation
from annotator.labeling.adjudication import adjudicate_item
from annotator.labeling.labels import save_label
from annotator.labeling.leasing import lease_next_assignment
from annotator.labeling.participant_context import get_participant_or_404
from annotator.labeling.studies import create_study
from annotator.modes.proposing import PROPOSING
from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.monitors import create_monitor
from annotator.monitoring.suites.freezing import freeze_suite
from annotator.projects.invitations import create_invitation
from annotator.projects.members import add_member, find_member
from annotator.projects.tokens import issue_token
from annotator.raters.sampling import plan_sample
from annotator.raters.syntax import format_term
from annotator.review.diagnoses import record_diagnosis
from annotator.scoring.judging import JUDGING
from annotator.scoring.models import IMPORTED, PREVIEW, Judging
from annotator.scoring.new_project import create_project
from annotator.scoring.provenance import record_tuning
from annotator.scoring.registration import add_evaluator
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from annotator.tuning.models import EXPERIMENT
from evaluation.domains.drafting.rounds import DraftState
from evaluation.domains.drafting.rules import DraftedRule
from evaluation.episode import Action, Reward
from evaluation.sandbox.experiment import Experiment
from evaluation.verdict import Outcome, Verdict
from tests.builders import agent, call, episode, user

MEMBERS = ("annotator", "reviewer", "owner")
AXES = ("task", "policy", "commitment")


class SeededProject:
    """Puts `visible` into all text that annotators may read, and `hidden` into the rest."""

    def __init__(self, project, add_user, seed_episodes, run_jobs, *, visible="", hidden=""):
        self.project, self.visible, self.hidden = project, visible, hidden
        self.users = {role: add_user(role, role) for role in MEMBERS}
        self.users["non-member"] = add_member(create_project("other"), "non-member", "owner").user
        self.rows = seed_episodes(
            [self.build_episode(n) for n in range(6)], f"run {hidden}", "airline"
        )
        [self.unbound] = seed_episodes([episode(call(f"tool {hidden}"))], f"no pack {hidden}")
        self._add_verdicts()
        run_jobs()
        self.assignments = {}
        self._add_study("warm-up", "calibration", size=1)
        self.study = self._add_study("pilot", "main", size=3)
        self._add_other_objects()

    def get_url_parameters(self, username):
        """Return URL parameter values, keyed by parameter or by route and parameter."""
        project, username = self.project, username if username in MEMBERS else "annotator"
        by_pk = {
            "case": self.rows[0],
            "change-member reset-password": find_member(project, "reviewer"),
            "revoke-invitation": project.invitations.get(),
            "revoke-token": self.users[username].tokens.get(),
            "withdraw-diagnosis api-diagnosis": self.diagnosis,
            "job judging-progress control-judging api-judging": self.judging,
            "try-out": self.try_out,
            "control-proposing": self.proposing,
            "evaluator edit-evaluator live-judge": self.judge.evaluator,
            "forecast-judging start-judging": self.judge,
            "evaluator-version promote-version start-experiment forecast-experiment": self.draft,
            "experiment api-experiment": self.experiment,
            "control-experiment": self.experiment.job,
            "train-router": self.cascade,
            "rename-run choose-pack start-pack": self.unbound.run,
            "start-rule-draft": self.rows[0].run,
            "rule-draft": self.rule_draft,
            "control-drafting": self.rule_draft.job,
            "pack": project.packs.get(name="airline"),
            "remove-schemas": self.tool_list,
            "acknowledge-drift": self.drift,
            "saved-monitor delete-monitor": self.monitor,
        }
        return {
            "project": project.name,
            "study": "pilot",
            "assignment": self.assignments["pilot", username],
            "key": self.assignments["pilot", username],
            "item": self.item.pk,
            "secret": self.link.split("/")[-2],
            "name": "named",
            "run": self.rows[0].run.name,
            "kind": "labels",
            "version": 1,
            "format_name": "html",
            ("plotly", "version"): version("plotly"),
            ("new-evaluator", "kind"): "judge",
            ("api-episode", "key"): self.rows[0].key,
            ("differences", "study"): "warm-up",
            ("difference", "study"): "warm-up",
            ("difference", "key"): self.assignments["warm-up", username],
            **{
                (name, "pk"): instance.pk
                for names, instance in by_pk.items()
                for name in names.split()
            },
        }

    def build_episode(self, number):
        visible, hidden = self.visible, self.hidden
        return episode(
            user(f"{visible} Cancel it."),
            call(f"read {visible}", {visible: visible}, **{visible or "a": visible}),
            call("cancel_reservation", {"reservation_id": visible}, reservation_id=visible),
            agent(visible or "Done."),
            id=f"{hidden}{number}",
            task_id=f"{hidden}{number}",
            model=hidden,
            scenario=f"Scenario {hidden}",
            policy=f"Policy {visible}",
            gold=[Action("cancel_reservation", {"reservation_id": hidden})] if number % 2 else [],
            reward=Reward(number % 2),
            termination=hidden,
            metadata={hidden: hidden},
        )

    def _add_verdicts(self):
        self.imported = add_version(self.project, f"j {self.hidden}"[:100], IMPORTED, {})
        verdict = Verdict(Outcome.PASS, self.hidden, self.hidden, [3], {"reply": self.hidden})
        store_verdicts([NewVerdict(self.imported.pk, row.pk, verdict) for row in self.rows])

    def _add_study(self, name, kind, size):
        where = format_term("run", self.rows[0].run.name)
        plan = plan_sample(self.project, where, size=size, design="run", kind=kind)
        study = create_study(
            self.project,
            plan,
            name=name,
            annotators=MEMBERS,
            by=None,
            kind=kind,
            labels_per_episode=3,
        )
        for username in MEMBERS:
            participant = get_participant_or_404(find_member(self.project, username), name)
            # A calibration round's notes are meant to be shown to everyone in the end.
            note = self.visible if username == "annotator" or kind == "calibration" else self.hidden
            for number in range(size):
                key = self.assignments[name, username] = lease_next_assignment(participant).key
                if (username, number) == ("annotator", 2):
                    continue  # left for `next` to lease
                answer = "fail" if username == "owner" and number < 2 else "pass"
                save_label(
                    participant, key, answers=dict.fromkeys(AXES, answer), note=note, steps=[3]
                )
        return study

    def _add_experiment(self, spec):
        spec = spec | {"guidelines": [f"Check {self.hidden}"[:1000]]}
        self.draft, _ = add_evaluator(
            self.project, None, spec, is_reserved=lambda name: False, is_draft=True
        )
        record_tuning(self.draft, [], {self.draft.spec["guidelines"][0]: [self.rows[0].pk]})
        self.experiment = self.study.experiments.create(
            axis="task",
            baseline=self.judge,
            draft=self.draft,
            is_alignment=True,
            split="holdout",
            job=self.project.jobs.create(kind=EXPERIMENT, state="done", message=self.hidden),
            compared_at=timezone.now(),
        )
        self.experiment.rows.create(
            episode=self.rows[1], task=0, split="holdout", weight=1, human=1, before=2, after=1
        )

    def _add_other_objects(self):
        project, hidden, owner = self.project, self.hidden, self.users["owner"]
        self.item = self.study.items.order_by("position").first()
        adjudicate_item(
            self.item, answers=dict.fromkeys(AXES, "fail"), reason=f"So {hidden}", by=owner
        )
        self.diagnosis = record_diagnosis(
            self.rows[0],
            blamed=self.imported.evaluator,
            cause=hidden[:80],
            comment=hidden,
            by=owner,
        )
        for username in MEMBERS:
            issue_token(self.users[username], self.visible[:100])
        self.link = create_invitation(project, "annotator")

        spec = {"name": "judge", "kind": "judge", "model": "some-model"}
        self.judge, _ = add_evaluator(project, None, spec, is_reserved=lambda name: False)
        cascade = {"name": "cascade", "kind": "cascade", "judge": "judge"}
        self.cascade, _ = add_evaluator(project, None, cascade, is_reserved=lambda name: False)
        finished = {"state": "done", "message": hidden}
        self.judging = project.jobs.create(kind=JUDGING, **finished)
        Judging.objects.create(job=self.judging, version=self.judge, episodes=[])
        self.try_out = project.jobs.create(kind=PREVIEW, params=spec, **finished)
        self.proposing = project.jobs.create(kind=PROPOSING, **finished)
        self.proposal = project.mode_sources.create(
            kind="model",
            identifier="1",
            name=f"mode {hidden}",
            description=hidden,
            state="proposed",
            former_names=["named"],
            original_name=f"mode {hidden}",
        )
        self.proposal.assignments.create(episode=self.rows[0], tools=hidden)

        self._add_experiment(spec)

        fields = {
            "sentences": [1],
            "require": "true",
            "message": hidden,
            "passing": [],
            "failing": [],
        }
        rules = [
            DraftedRule("valid", fields, True, warnings=[hidden], quote=hidden),
            DraftedRule("invalid", {}, True, [hidden]),
        ]
        self.rule_draft = self.rows[0].run.rule_drafts.create(
            job=project.jobs.create(kind=DRAFTING, **finished),
            content=msgspec.json.encode(DraftState([hidden, hidden], [], [], rules)).decode(),
        )

        self.tool_list = project.tool_lists.create(
            pack_name="retail", since=timezone.now(), source=hidden, count=0, content=b"[]"
        )
        self.drift = project.drifts.create(
            tool=hidden, episode=self.rows[0], step=2, differences=[hidden], breaks_schema=False
        )
        measure = MonitorMeasure("native", self.imported.evaluator.name)
        name = f"Watch {hidden}"[:100]
        self.monitor = create_monitor(project, None, measure, name=name, threshold=0.5, minimum=5)
        project.alerts.create(monitor=self.monitor, summary=hidden)
        type(project).objects.update(scoring_request=None)
        project.refresh_from_db()
        freeze_suite(project, None, name="named", evaluators=["native"])
        with transaction.atomic():
            add_simulation(project, Experiment(), "named")
