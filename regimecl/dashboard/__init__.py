"""Streamlit pages. They read stored results, and never train or import torch."""
