"""Summaries and plots. Nothing here estimates anything."""
