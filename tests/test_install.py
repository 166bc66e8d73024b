"""The set-up's choice of torch, against an index on this machine."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux" or not shutil.which("make"), reason="it needs Linux and make"),
]


def cpu_torch(port, target):
    """What `make cpu-torch` prints. pip installs to `target`, and knows no other index."""
    env = {"PATH": os.environ["PATH"], "PIP_TARGET": str(target), "PIP_CONFIG_FILE": os.devnull}
    env |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_CACHE_DIR": "1"}
    line = ["make", "cpu-torch", f"BIN={Path(sys.executable).parent}", f"TORCH_INDEX=http://127.0.0.1:{port}"]
    return subprocess.run(line, cwd=ROOT, env=env, capture_output=True, text=True, check=True, timeout=60).stdout


def test_the_cpu_build_is_taken_where_its_index_answers(tmp_path):
    version = re.search(r"^torch==(.+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1] + "+cpu"
    (tmp_path / "torch").mkdir()
    with zipfile.ZipFile(tmp_path / "torch" / f"torch-{version}-py3-none-any.whl", "w") as wheel:
        about = f"torch-{version}.dist-info"
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as index:
        threading.Thread(target=index.serve_forever, daemon=True).start()
        printed = cpu_torch(index.server_port, tmp_path / "site")
        index.shutdown()
    assert (tmp_path / "site" / about).is_dir() and "usual source" not in printed


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_the_set_up_goes_on_where_it_does_not(tmp_path, listening):
    with socket.socket() as index:
        index.bind(("127.0.0.1", 0))
        if listening:
            index.listen()
        assert "usual source" in cpu_torch(index.getsockname()[1], tmp_path / "site")
    assert not (tmp_path / "site").exists()
