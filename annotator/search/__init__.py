"""Full-text search over transcripts. A maintenance job builds the index after an import."""
