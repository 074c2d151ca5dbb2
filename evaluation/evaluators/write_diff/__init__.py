"""Write-diff evaluator: compares the committed writes with gold's. Needs gold, calls no model."""

from evaluation.evaluators.write_diff.alignment import AlignmentRow, AlignmentStatus, align_writes
from evaluation.evaluators.write_diff.scoring import evaluate_write_diff

__all__ = ["AlignmentRow", "AlignmentStatus", "align_writes", "evaluate_write_diff"]
