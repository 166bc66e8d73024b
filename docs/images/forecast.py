"""Retake the README's picture, and print its forecast: `python docs/images/forecast.py`."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))
from tests.dashboard.browser import chromium  # noqa: E402

with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    plot = Path(folder, "forecast.html")
    line = [sys.executable, "-m", "regimecl", "forecast", "sample", "--column", "SP500", "--plot", plot]
    subprocess.run(line, check=True)
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    page.goto(plot.as_uri())
    page.wait_for_selector(".main-svg")
    picture = Image.open(io.BytesIO(page.locator(".rcl-chart").screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(HERE / "forecast.png", optimize=True)
