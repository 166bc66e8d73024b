"""The dashboard: `streamlit run apps/dashboard.py [DIR...]`, or `regimecl dashboard [DIR...]`.

Copy it together with the folder .streamlit beside it, which keeps Streamlit on 127.0.0.1 and its statistics off.
"""

import sys
from functools import partial

import streamlit as st

from regimecl.dashboard.app import show
from regimecl.dashboard.server import prepare_streamlit_run
from regimecl.dashboard.workspace import Workspace

workspace = Workspace(sys.argv[1:])
if __name__ == "__main__":  # run as a plain page, as Streamlit's AppTest does
    show(workspace)
else:  # `streamlit run` finds `app`, and imports it before it serves anything
    prepare_streamlit_run(workspace)
    app = st.App(partial(show, workspace))
