"""Panels that other apps' pages include."""

from typing import Any

from django import template

lazy from annotator.ingest.panels import build_live_judge_context, build_receiver_context

register = template.Library()


@register.inclusion_tag("ingest/receiver.html", takes_context=True)
def show_receiver_panel(context: template.Context) -> dict[str, Any]:
    return {"project": context["project"]} | build_receiver_context(context["project"])


@register.inclusion_tag("ingest/live_judge.html", takes_context=True)
def show_live_judge_panel(context: template.Context) -> dict[str, Any]:
    inherited = {name: context[name] for name in ("project", "member")}
    return inherited | build_live_judge_context(context["evaluator"])
