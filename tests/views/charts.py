from regimecl.views.charts.chart import Chart


def figures(section):
    """Of the charts that a page would show, as Plotly has checked them."""
    return [block.figure for block in section.blocks if isinstance(block, Chart) and block]
