"""A small shop: its pack, its episodes and its tools."""

from annotator.domains.saving import draft_pack, save_pack
from annotator.scoring.models import Verdict
from evaluation.episode import Tool
from tests.builders import agent, call, episode, user

BASE_PACK = """\
name: shop
extends: generic
writing_tools: [cancel_order]
reading_tools: [get_order]
ledger:
  - {into: orders, from: [get_order], key: it.order_id}
"""
RULE = """\
rules:
  - id: only_pending
    require: orders[args.order_id].status == 'pending'
    message: This order is {orders[args.order_id].status}.
"""
STRICT_PACK = BASE_PACK + RULE


def make_cancel_episode(status, **fields):
    return episode(
        user("Cancel A17."),
        call("get_order", {"order_id": "A17", "status": status}, order_id="A17"),
        agent("Shall I?"),
        user("Yes."),
        call("cancel_order", {"order_id": "A17"}, order_id="A17"),
        **fields,
    )


def make_tools(id_type="string", **output):
    input_schema = {"type": "object", "properties": {"order_id": {"type": id_type}}}
    output_schema = {"type": "object", **output} if output else None
    return [
        Tool("get_order", "", input_schema, output_schema),
        Tool("cancel_order", "", input_schema),
    ]


def add_pack(project, text):
    return save_pack(draft_pack(project, text), None)


def load_verdicts(name, rows):
    queryset = Verdict.objects.filter(version__evaluator__name=name, episode__in=rows)
    return list(queryset.order_by("episode"))


def load_outcomes(name, rows):
    return [row.decoded.outcome for row in load_verdicts(name, rows)]
