"""Studies, rubrics, assignments, labels and adjudication."""
