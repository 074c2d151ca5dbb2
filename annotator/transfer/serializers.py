"""Request and response serializers of the upload page and the API."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from annotator.raters.pagination import FilterQuery
from annotator.transfer.erase_plan import ListedEpisode
from annotator.transfer.options import ImportOptions, parse_mapping
from evaluation.redaction.config import LEVELS
from evaluation.tables.cells import DIRECTIONS, OutcomeMapping
from evaluation.tables.writing import FORMATS


def _build_text_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


def _build_list_field(help_text: str) -> serializers.ListField:
    child = serializers.CharField(allow_blank=True)
    return serializers.ListField(child=child, default=list, help_text=help_text)


class _FlagField(serializers.BooleanField):
    def get_value(self, dictionary: Mapping[Any, Any]) -> Any:
        """Treat a bare `?preview` as true. Read as false, it would run the import."""
        return dictionary.get(self.field_name) == "" or super().get_value(dictionary)


class PreviewQuery(serializers.Serializer[Any]):
    preview = _FlagField(default=False, help_text="Check, and store nothing.")


class ScaleQuery(PreviewQuery):
    map = _build_list_field("THEIRS=OURS, such as `partially satisfied=fail`.")
    threshold = serializers.FloatField(required=False, allow_null=True)
    direction = serializers.ChoiceField(DIRECTIONS, required=False, allow_blank=True)
    evaluator = _build_text_field("Whose verdicts or scores these are, if the file doesn't say.")

    def to_options(self) -> ImportOptions:
        self.is_valid(raise_exception=True)
        data = self.validated_data
        value_names = ("key", "skip_unknown", "encoding", "study", "run", "domain", "task_key")
        flag_names = ("preview", "replace", "new_version")
        return ImportOptions(
            OutcomeMapping(
                parse_mapping(data["map"]), data.get("threshold"), data.get("direction", "")
            ),
            parse_mapping(data.get("column", [])),
            rater=data.get("evaluator") or data.get("annotator", ""),
            score_keys=list(filter(None, data.get("score_key", []))),
            **{name: data[name] for name in value_names + flag_names if name in data},
        )


class EpisodesQuery(ScaleQuery):
    run = _build_text_field("Put them all in this run.")
    domain = _build_text_field("Bind the run to this pack.")
    task_key = _build_text_field("Take the task id from this metadata key.")
    score_key = _build_list_field("Take this metadata key as a recorded score.")


class TableQuery(ScaleQuery):
    column = _build_list_field("THEIRS=OURS, such as `Reviewer=annotator`.")
    key = _build_text_field("Find episodes by this metadata key, not by id.")
    skip_unknown = _FlagField(default=False)
    encoding = _build_text_field("Such as cp1251.")


class VerdictsQuery(TableQuery):
    new_version = _FlagField(
        default=False, help_text="Store the file as a new version of its evaluator."
    )


class LabelsQuery(TableQuery):
    evaluator = None  # type: ignore[assignment]
    annotator = _build_text_field("Whose labels these are, if no column says.")
    study = _build_text_field("By default the study column, else `imported`.")
    replace = _FlagField(
        default=False, help_text="The file is each annotator's whole set of labels in the study."
    )


class UploadQuery(EpisodesQuery, VerdictsQuery):
    study = _build_text_field("")
    replace = _FlagField(default=False)


class Outcome(serializers.Serializer[Any]):
    message = serializers.CharField()


class Imported(Outcome):
    """A preview of episodes has only the message."""

    added = serializers.IntegerField(required=False)
    changed = serializers.IntegerField(required=False, help_text="Those that the file changes.")
    withdrawn = serializers.IntegerField(required=False, help_text="Those that it withdraws.")
    kept = serializers.IntegerField(
        required=False, help_text="Those that stay although it omits them, whole or in part."
    )
    details = serializers.ListField(
        source="list_details",
        child=serializers.CharField(),
        required=False,
        help_text="The first that change and, in a preview, the first that are kept.",
    )
    known = serializers.IntegerField(required=False, help_text="Those that were already there.")
    incomplete = serializers.IntegerField(
        required=False, help_text="Added episodes that could not be read whole."
    )
    incomplete_reasons = serializers.DictField(
        child=serializers.IntegerField(),
        required=False,
        help_text="The most frequent reasons, each with its number of episodes.",
    )
    message = serializers.CharField(source="format_message")


class ExportQuery(FilterQuery):
    format = serializers.ChoiceField(list(FORMATS), default="csv")
    redaction = serializers.ChoiceField(LEVELS, default="off")


class ReleaseQuery(FilterQuery):
    real_names = serializers.BooleanField(default=False)
    redaction = serializers.ChoiceField(
        LEVELS, required=False, help_text="Default: personal in a project set to it, else off."
    )


class RunName(serializers.Serializer[Any]):
    name = serializers.CharField()


class EpisodeQuery(serializers.Serializer[Any]):
    where = serializers.CharField(default="", allow_blank=True, help_text="A filter.")
    study = serializers.CharField(default="", allow_blank=True, help_text="Whose labels to show.")
    cursor = serializers.IntegerField(default=0, min_value=0, max_value=2**62)
    limit = serializers.IntegerField(default=50, min_value=1, max_value=1000)


class EpisodeRow(serializers.Serializer[Any]):
    episode = serializers.CharField(source="episode.key")
    run = serializers.CharField(source="episode.run.name")
    domain = serializers.CharField(source="episode.run.domain_name", allow_blank=True)
    task_id = serializers.CharField(source="episode.task_id", allow_blank=True)
    trial = serializers.IntegerField(source="episode.trial", allow_null=True)
    tool_calls = serializers.IntegerField(source="episode.tool_calls")
    committed_writes = serializers.IntegerField(source="episode.committed_writes", allow_null=True)
    failed_writes = serializers.IntegerField(source="episode.failed_writes", allow_null=True)
    verdicts = serializers.JSONField(help_text="By evaluator, and as human.AXIS for people.")


class EpisodePage(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    next = serializers.CharField(allow_null=True, help_text="The next page's URL.")
    results = EpisodeRow(many=True)


class EraseRequest(serializers.Serializer[Any]):
    where = serializers.CharField(help_text="A filter, which can't be empty.")
    confirm = serializers.BooleanField(default=False, help_text="Without it, only lists.")
    fingerprint = serializers.CharField(
        required=False, help_text="From an earlier response. Rejected if the list has changed."
    )


class Mention(serializers.Serializer[Any]):
    field = serializers.CharField(help_text='Such as "step 3", "metadata" or "label note".')
    text = serializers.CharField(help_text="The match, with the text around it.")


class ErasedEpisode(serializers.Serializer[Any]):
    id = serializers.CharField()
    run = serializers.CharField()
    earlier_form = serializers.BooleanField()
    in_backups_only = serializers.BooleanField()
    mentions = Mention(many=True)


class Erased(serializers.Serializer[Any]):
    episodes = serializers.IntegerField()
    labels = serializers.IntegerField()
    erased = serializers.BooleanField()
    matches = ErasedEpisode(many=True)
    backups = serializers.ListField(child=serializers.CharField())
    fingerprint = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())


def serialize_listed_episode(episode: ListedEpisode) -> dict[str, Any]:
    return {
        "id": episode.identity.key,
        "run": episode.run,
        "earlier_form": episode.is_earlier_form,
        "in_backups_only": episode.is_backup_only,
        "waiting": episode.is_waiting,
        "mentions": [{"field": field, "text": "".join(parts)} for field, parts in episode.mentions],
    }
