"""The transcript view: one component for labelling, adjudication and cases."""

from annotator.episodes.transcript.rendering import render_transcript

__all__ = ["render_transcript"]
