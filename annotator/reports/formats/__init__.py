"""A report as JSON, text or one HTML file, and a table as CSV."""
