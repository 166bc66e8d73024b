"""`regimecl dashboard`."""

from pathlib import Path

from regimecl.cli.options import Given, argument, option, takes


@takes()
def dashboard(
    given: Given,
    folders: list[Path] | None = argument("[DIR]...", "Run folders, stores, or folders of them; runs/demo by default."),
    port: int | None = option("N", "The first free one from 8501 by default.", min=1, max=65535),
    address: str = option("ADDRESS", "Where to listen. There is no login.", default="127.0.0.1"),
    allow_host: list[str] | None = option("NAME", "Another name that browsers reach it by; may be repeated."),
    uploads: Path | None = option("DIR", "Where backtests of uploads go; runs/uploads by default."),
) -> None:
    """Show run folders and stores in a browser."""
    from regimecl.dashboard.server import Workspace, serve

    serve(Workspace(folders or [], uploads, given.config), address, port, allow_host or [])
