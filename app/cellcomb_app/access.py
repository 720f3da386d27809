"""Who may open the page, and which files it may read. `panel serve` alone would answer anyone on the network."""

import ipaddress
import os
from pathlib import Path
from typing import Any

import panel as pn

from cellcomb.errors import CellcombError
from cellcomb_assets import DEMO

LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def has_login() -> bool:
    return bool(pn.config.basic_auth or pn.config.oauth_provider)


def authorize(user: Any) -> bool:
    return has_login() or is_local(pn.state.curdoc.session_context.request)


def is_local(request: Any) -> bool:
    """From this computer, by a local name (which defeats DNS rebinding), and not passed on by a proxy."""
    if any(header.lower() in PROXY_HEADERS for header in request.headers):
        return False
    peer = ipaddress.ip_address(request.remote_ip)
    return bool((getattr(peer, "ipv4_mapped", None) or peer).is_loopback and request.host_name in LOCAL_NAMES)


def data_root() -> Path | None:
    """The folder that the page is confined to. With no login, its one user may read all their own files."""
    folder = os.environ.get("CELLCOMB_DATA") or (Path.cwd() if has_login() else None)
    return Path(folder).resolve() if folder else None


def permitted(path: str | Path) -> Path:
    root = data_root()
    # Checked before the disk is touched: on Windows, even looking at a network path signs in to its server.
    absolute = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100
    if root and absolute != DEMO and not (absolute.is_relative_to(root) and absolute.resolve().is_relative_to(root)):
        raise CellcombError(f"This server opens only files in {root}.")
    return absolute
