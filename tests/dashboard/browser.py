"""A real dashboard on 127.0.0.1 and a real Chromium, for the tests, the benchmark and the screenshots."""

import http.client
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pandas as pd
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import sync_playwright

COMMAND = [sys.executable, "-m", "regimecl", "dashboard", "--port"]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DRAWN = """(title) => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    return document.querySelector("h1")?.textContent.startsWith(title)
        && all("[data-test-script-state=notRunning]").length
        && !all("[data-testid=stSkeleton], [data-stale=true]").length
        && all("[data-testid=stPlotlyChart]").every((chart) => chart.querySelector(".cartesianlayer g"))
        && all("[data-testid=stDataFrame]").every((table) => table.querySelector("canvas"));
}"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def served(*arguments, command=COMMAND, cwd=None, patience=180):
    """Yield the address and the process of `command PORT arguments`, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port), *map(str, arguments)], cwd=cwd, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + patience
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("the dashboard did not start")
                time.sleep(0.3)
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(10)
            server.kill()


def _answers(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/_stcore/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def wait_until_drawn(page, title):
    page.wait_for_function(DRAWN, arg=title, timeout=120_000, polling=10)


def go_to(page, title, heading=None):
    page.get_by_role("link", name=title, exact=True).click()
    wait_until_drawn(page, heading or title)


def choose(page, label, option):
    """Any scroll closes an open list, and a page scrolls while a section unfolds. So it is opened until it stays."""
    box, entry = page.get_by_role("combobox", name=label), page.get_by_role("option", name=option, exact=True)
    for _ in range(20):
        if not entry.is_visible():
            box.click()
        with suppress(PlaywrightTimeout):
            return entry.click(timeout=3000)
    raise AssertionError(f"{label} does not offer {option}")


def download_button(page, title):
    """Of the dashboard's table that has these words in its title."""
    head = page.locator("[class*=st-key-table-head]", has=page.get_by_role("heading", name=title))
    return head.get_by_role("button", name="Download CSV").first


def downloaded(page, button):
    """With the file's name in `attrs`."""
    with page.expect_download() as download:
        button.click()
    table = pd.read_csv(download.value.path())
    table.attrs["name"] = download.value.suggested_filename
    return table
