"""Tool schemas: loading, version selection, validation and drift detection."""
