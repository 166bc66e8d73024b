"""Sections as HTML, for the report, a notebook and the dashboard."""
