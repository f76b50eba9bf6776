"""Cross-validation, metrics and controls."""
