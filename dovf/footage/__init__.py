"""Answers about footage: timelines, highlights, search and explanations."""
