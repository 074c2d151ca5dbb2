import pytest

from annotator.episodes.packs import store_pack
from annotator.modes.proposing import start_proposing
from annotator.raters.selection import select_episodes
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from evaluation.domains.loading import parse_pack
from evaluation.evaluators.contract import contract
from evaluation.evaluators.write_diff import evaluate_write_diff
from evaluation.llm.model_settings import ModelSettings
from evaluation.llm.prices import Prices
from tests.fixtures.judges import ONE_CENT_PRICES

PACK = """
name: shop
writing_tools: [refund, cancel]
rules:
  - {id: small_amount, require: args.amount < 100, message: "{args.amount} is too much."}
  - {id: has_reason, require: has(args.reason), soft: true}
"""


@pytest.fixture
def seed_scored(project, seed_episodes):
    """seed_scored(episodes) stores them with their contract and write-diff verdicts."""
    store_pack(project, PACK, parse_pack(PACK))

    def seed_scored(episodes, pack="shop"):
        rows = seed_episodes(episodes, run=pack, domain=pack)
        domain = rows[0].run.domain
        for name, evaluate in (("contract", contract), ("write-diff", evaluate_write_diff)):
            version = project.evaluators.get(name=name).versions.get()
            pairs = zip(rows, episodes, strict=True)
            store_verdicts(
                [NewVerdict(version.pk, row.pk, evaluate(e, domain)) for row, e in pairs]
            )
        return rows

    return seed_scored


@pytest.fixture
def run_proposing(project, run_jobs, monkeypatch):
    """run_proposing(budget) runs the job, and no maintenance job, and returns it."""
    monkeypatch.setattr("annotator.jobs.planning.plan_jobs", lambda kind: None)

    def run_proposing(budget=None, where="", **options):
        settings = ModelSettings("m", prices=Prices(**ONE_CENT_PRICES))
        job = start_proposing(select_episodes(project, where), None, settings, budget, **options)
        run_jobs()
        job.refresh_from_db()
        return job

    return run_proposing
