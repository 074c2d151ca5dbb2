"""The metrics and charts of the evaluator pages: progress, accuracy, cost and cascades."""
