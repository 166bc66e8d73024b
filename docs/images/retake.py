"""Retake the manual's screenshots from the demo's run: `regimecl demo && python docs/images/retake.py`."""

import io
import sys
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))
from tests.dashboard.browser import chromium, served, wait_until_drawn  # noqa: E402

SHOTS = {"Regimes": ("light", 1560), "Forgetting": ("dark", 1210)}

with served() as (url, _), chromium() as browser:
    page = browser.new_page()
    for title, (scheme, height) in SHOTS.items():
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": 1440, "height": height})
        page.goto(f"{url}/{title.lower()}", timeout=0)
        wait_until_drawn(page, title)
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        picture.quantize(256, Image.Quantize.FASTOCTREE).save(HERE / f"{title.lower()}.png", optimize=True)
