"""The dashboard under Streamlit's AppTest."""

import base64
import functools
import html
import json
import re

import numpy as np
import pandas as pd
from markupsafe import escape
from streamlit.testing.v1 import AppTest

from regimecl.dashboard.workspace import Workspace


def _script(workspace, title):
    from regimecl.dashboard.app import show
    from regimecl.dashboard.pages import draw_page
    from regimecl.dashboard.upload import upload

    if title is None:
        show(workspace)
    elif title == "New backtest":
        upload(workspace)
    else:  # AppTest can switch only to pages that are files
        draw_page(workspace.open(next(iter(workspace.folders()))), title)


@functools.cache
def _workspace_of(folder):
    """Visits share what was read and built, as they do on a server."""
    return Workspace([folder], folder.parent / "uploads")


def visit(where, title=None, query=None):
    """One page of a folder or a workspace; with no title, the whole app on its first page."""
    workspace = where if isinstance(where, Workspace) else _workspace_of(where)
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
    """What is in view, so without the folded explanations of words."""
    return html.unescape(re.sub("<details.*?</details>|<[^>]*>", " ", markup(app), flags=re.S))


def answers(app):
    return [html.unescape(answer) for answer in re.findall('<p class="rcl-answer">(.*?)</p>', markup(app))]


def figures(app):
    def unpacked(value):
        return np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"]).tolist() if "bdata" in value else value

    return [json.loads(chart.proto.spec, object_hook=unpacked) for chart in app.get("plotly_chart")]


def headlines(app):
    """By label: the value, the detail and the stripe's colour."""
    found = re.findall(
        r'<div(?: style="--accent:(.*?)")?><dt>(.*?)</dt><dd>(.*?)</dd><dd .*?>(.*?)</dd>', markup(app), re.S
    )
    return {html.unescape(label): (*map(html.unescape, texts), colour) for colour, label, *texts in found}


def table(app, title):
    """A short one, as it is shown, by its first column."""
    shown = markup(app).split(f"<h3>{escape(title)}<")[-1].split("<table>")[1].split("</table>")[0]
    rows = [re.findall("<t[hd](?: [^>]*)?>([^<\n]*)", row) for row in shown.split("<tr>")[1:]]
    header, *body = ([html.unescape(cell) for cell in row] for row in rows)
    return pd.DataFrame(body, columns=header).set_index(header[0])


def control(elements, label):
    return next(element for element in elements if element.label == label)
