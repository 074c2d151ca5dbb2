"""Flatten the metadata of stored episodes, so that filters find it."""

from compression import zstd
from typing import Any

import msgspec
from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from annotator.core.database import insert_rows, read_batches
from annotator.episodes.metadata import build_metadata_columns


class StoredEpisode(msgspec.Struct):
    metadata: dict[str, Any] = {}


def backfill_metadata(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    alias, decode = editor.connection.alias, msgspec.json.Decoder(StoredEpisode).decode
    transcripts = apps.get_model("episodes", "Transcript").objects.using(alias)
    for batch in read_batches(transcripts, "episode", "content"):
        rows = [
            {"episode_id": pk} | build_metadata_columns(metadata)
            for pk, content in batch
            if (metadata := decode(zstd.decompress(content)).metadata)
        ]
        model = apps.get_model("episodes", "EpisodeMetadata")
        insert_rows(model, rows, ignore_conflicts=True, using=alias)


class Migration(migrations.Migration):
    dependencies = [("episodes", "0003_metadata_and_incomplete")]
    operations = [migrations.RunPython(backfill_metadata, migrations.RunPython.noop)]
