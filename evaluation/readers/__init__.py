"""Readers convert a file to episodes. The format is detected from the content."""

from evaluation.readers.formats.episode_lines import json_schema
from evaluation.readers.sources import EpisodeStream, episode_sources, read

__all__ = ["EpisodeStream", "episode_sources", "json_schema", "read"]
