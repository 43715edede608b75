"""Metrics, score files and the report."""
