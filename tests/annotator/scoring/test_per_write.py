from annotator.scoring.models import Charge
from tests.annotator.domains.shop import STRICT_PACK, add_pack
from tests.builders import call, episode, user
from tests.fake_model_server import build_verdict_reply


def test_a_cascade_escalates_each_write_and_charges_their_total(
    project, seed_episodes, start_provider, create_evaluator, run_evaluator
):
    add_pack(project, STRICT_PACK)
    writes = [call("cancel_order", order_id=order_id) for order_id in ("A1", "A2")]
    seed_episodes([episode(user("Cancel A1 and A2."), *writes, policy="Be kind.")], domain="shop")
    server = start_provider(build_verdict_reply("pass"), build_verdict_reply("fail", allowed="no"))
    create_evaluator("each", preset="per-write")
    cascade = create_evaluator("cascade", kind="cascade", judge="each")
    run_evaluator(cascade, budget=1)
    verdict = cascade.verdicts.get().decoded
    assert (verdict.outcome, verdict.finding, verdict.steps) == ("fail", "not_allowed", [3])
    assert all("<first_stage>" in r.body["messages"][1]["content"] for r in server.requests)
    assert Charge.objects.get().cost_usd == 0.02
