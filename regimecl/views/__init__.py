"""Plotly figures and the HTML report. The dashboard shows the same figures."""
