"""`regimecl dashboard`."""

from pathlib import Path
from typing import Annotated

import typer

from regimecl.cli.options import ConfigFile, option

commands = typer.Typer()


@commands.command()
def dashboard(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DIR]...", help="Run folders, stores, or folders of them; runs/demo by default."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option("--port", metavar="N", min=1, max=65535, help="The first free one from 8501 by default."),
    ] = None,
    address: Annotated[str, option("--address", "ADDRESS", "Where to listen. There is no login.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, option("--allow-host", "NAME", "Another name that browsers reach it by; may be repeated.")
    ] = None,
    uploads: Annotated[
        Path | None, option("--uploads", "DIR", "Where backtests of uploads go; runs/uploads by default.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Show run folders and stores in a browser."""
    from regimecl.dashboard.server import serve
    from regimecl.dashboard.workspace import Workspace

    serve(Workspace(folders or [], uploads, config), address, port, allow_host or [])
