"""What every Plotly figure shares: its look, its dates and its units."""
