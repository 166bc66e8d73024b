"""Each table and chart, defined once as blocks, which the terminal, HTML and Streamlit all draw."""
