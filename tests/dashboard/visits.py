"""The dashboard under Streamlit's AppTest."""

import html
import json
import re

from streamlit.testing.v1 import AppTest

from regimecl.dashboard.workspace import Workspace


def _script(workspace, title):
    from regimecl.dashboard.app import show
    from regimecl.dashboard.pages import pages_of
    from regimecl.dashboard.upload import upload

    if title is None:
        show(workspace)
    elif title == "New backtest":
        upload(workspace)
    else:  # AppTest can switch only to pages that are files
        pages_of(workspace.open(next(iter(workspace.folders()))))[title]()


def visit(where, title=None, query=None):
    """One page of a folder or a workspace; with no title, the whole app on its first page."""
    workspace = where if isinstance(where, Workspace) else Workspace([where], where.parent / "uploads")
    app = AppTest.from_function(_script, args=(workspace, title), default_timeout=300)
    app.query_params.update(query or {})
    return rerun(app)


def rerun(app):
    app = app.run()
    assert not app.exception, app.exception[0]
    return app


def markup(app):
    return "\n".join(element.proto.body for element in app.get("html"))


def text(app):
    return html.unescape(re.sub("<[^>]*>", " ", markup(app)))


def answers(app):
    return [html.unescape(answer) for answer in re.findall('<p class="rcl-answer">(.*?)</p>', markup(app))]


def figures(app):
    return [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]


def control(elements, label):
    return next(element for element in elements if element.label == label)
