"""Open the app on this computer, with FILE or the demo."""

import argparse
import errno
import webbrowser
from pathlib import Path

from cellcomb.errors import CellcombError
from cellcomb.workspace import Workspace
from cellcomb_app.cli import flags
from cellcomb_app.cli.terminal import say
from cellcomb_assets import DEMO

USUAL_PORT, ANY_FREE_PORT = 5006, 0


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="several files become one dataset")
    parser.add_argument("--port", type=int, metavar="N", help=f"Default: {USUAL_PORT}, or a free one if that is taken.")
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")
    flags.add_resources(parser)


def execute(arguments: argparse.Namespace) -> None:
    for path in arguments.files:
        if not path.exists():
            raise CellcombError(f"{path} is neither a file nor a command. `cellcomb --help` lists the commands.")
    if not 0 <= (arguments.port or 0) < 1 << 16:
        raise CellcombError(f"There is no port {arguments.port}. Give one from 1024 to 65535.")
    from cellcomb_app import page, services  # Here, so that --help need not wait for Panel.

    files = tuple(str(path.absolute()) for path in arguments.files or [DEMO])
    services.start(Workspace(arguments.workspace), flags.resources_of(arguments), files)
    try:
        server = page.local_server(USUAL_PORT if arguments.port is None else arguments.port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        if arguments.port is not None:
            raise CellcombError(f"Port {arguments.port} is in use. Choose another with --port.") from None
        server = page.local_server(ANY_FREE_PORT)
    url = f"http://localhost:{server.port}/"
    say(f"cellcomb is running at {url}", "Press Ctrl+C to stop it.")
    if not arguments.no_browser:
        server.io_loop.run_in_executor(None, webbrowser.open, url)
    server.run_until_shutdown()
