"""Check one proposed write over HTTP. The caller keeps the conversation, and nothing is stored."""

import logging
from typing import Any

import msgspec
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.episodes.packs import find_pack
from annotator.projects.api_base import ProjectAPIView
from annotator.projects.api_fields import format_unknown_name_error
from evaluation.domains.blocked_calls import END_MESSAGE
from evaluation.episode import Call, Episode, Step
from evaluation.errors import InputError
from evaluation.gates import responses
from evaluation.gates.decision import Answer, Decision, build_checker_episode
from evaluation.gates.gate import requires_check, split_proposed_call
from evaluation.gates.isolated import decide_isolated
from evaluation.gates.responses import Action, GateConfig, format_block_message
from evaluation.readers.dialects.messages import parse_messages
from evaluation.readers.items import build_steps, split_policy
from evaluation.readers.limits import MAX_EPISODE_BYTES

logger = logging.getLogger(__name__)

MAX_STEPS = 2000


def _create_fallback_field(default: str) -> serializers.ChoiceField:
    return serializers.ChoiceField(["hold", "allow"], default=default)


def _create_history_field(help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.DictField(), required=False, max_length=MAX_STEPS, help_text=help_text
    )


class ProposedWrite(serializers.Serializer[Any]):
    domain = serializers.CharField(help_text="The name of one of the project's packs.")
    tool = serializers.CharField()
    arguments = serializers.DictField()
    messages = _create_history_field("The conversation so far, as OpenAI chat messages.")
    steps = _create_history_field("Or the same as an episode's steps.")
    policy = serializers.CharField(required=False, help_text="By default, the system prompt.")
    started_at = serializers.DateTimeField(default=timezone.now)
    response = serializers.ChoiceField(list(map(str, responses.Response)), default="terminate")
    corrections = serializers.IntegerField(
        min_value=0, default=0, help_text="How often this conversation has had the action correct."
    )
    on_unsure = _create_fallback_field(GateConfig().on_unsure)
    on_soft = _create_fallback_field(GateConfig().on_soft)
    on_failure = _create_fallback_field(GateConfig().on_failure)


class GateRuling(serializers.Serializer[Any]):
    decision = serializers.ChoiceField(list(map(str, Answer)))
    rule = serializers.CharField(allow_null=True)
    reason = serializers.CharField()
    failed = serializers.BooleanField(help_text="The check itself broke.")
    action = serializers.ChoiceField(list(map(str, Action)))
    message = serializers.CharField(
        allow_null=True, help_text="On correct, the tool's result. On end, what to tell the user."
    )


class CheckWrite(ProjectAPIView):
    max_body_bytes = MAX_EPISODE_BYTES

    @extend_schema(operation_id="check_write", request=ProposedWrite, responses=GateRuling)
    def post(self, request: Request, **_: Any) -> Response:
        """Should this call run? Only if the action is `proceed`. The pack's rules decide."""
        proposal = ProposedWrite(data=request.data)
        proposal.is_valid(raise_exception=True)
        data = proposal.validated_data
        pack = find_pack(self.project, data["domain"])
        so_far, call = _parse_conversation(data)
        decision = Decision(Answer.ALLOW, "This tool only reads.")
        if requires_check(pack.domain, call.tool):
            decision = decide_isolated(so_far, call, pack.resolved)
        config = msgspec.convert(
            {name: data[name] for name in GateConfig.__struct_fields__}, GateConfig
        )
        action = config.choose_action(decision, data["corrections"])
        if decision.failed:
            logger.error("%r was not checked (%s). %s", call.tool, action, decision.reason)
        result = {
            "decision": decision.answer,
            "rule": decision.rule or None,
            "reason": decision.reason,
            "failed": decision.failed,
            "action": action,
            "message": {
                Action.CORRECT: format_block_message(decision),
                Action.END: END_MESSAGE,
            }.get(action),
        }
        return Response(GateRuling(result).data)


def _parse_conversation(data: dict[str, Any]) -> tuple[Episode, Call]:
    if ("messages" in data) == ("steps" in data):
        raise InputError("Give the conversation so far, either as messages or as steps.")
    try:
        prompt, items = split_policy(parse_messages(data.get("messages", []), reject_damaged=True))
        steps = build_steps(items) or msgspec.convert(data.get("steps", []), list[Step])
    except msgspec.ValidationError as error:
        raise InputError(f"The conversation can't be read: {error}.") from None
    if "steps" in data:
        _reject_unknown_step_fields(data["steps"], steps)
    steps, call = split_proposed_call(steps, Call(data["tool"], data["arguments"]))
    return build_checker_episode(
        steps, data.get("policy", prompt), data["started_at"].isoformat()
    ), call


def _reject_unknown_step_fields(raw_steps: list[dict[str, Any]], steps: list[Step]) -> None:
    """Raise ValidationError for a key of `raw_steps` that the conversion to `steps` dropped."""
    for index, (raw_step, step) in enumerate(zip(raw_steps, steps, strict=True)):
        field_names = ("type", *step.__struct_fields__)
        for name in raw_step:
            if name not in field_names:
                message = format_unknown_name_error("field", name, field_names)
                raise serializers.ValidationError({f"steps[{index}].{name}": [message]})
