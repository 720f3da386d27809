"""The page's address names its dataset and run, so that a reload comes back to them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from cellcomb.io.options import OpenOptions
from cellcomb_app.services import Source
from cellcomb_app.state.session import Session


def open_from_address(session: Session, arguments: Mapping[str, list[bytes]]) -> None:
    given = {name: [value.decode(errors="replace") for value in values] for name, values in arguments.items()}
    with session.showing_errors():
        options = OpenOptions.picked_from({name: values[0] for name, values in given.items()})
        run = given.get("run", [""])[0]
        files = tuple(given.get("file", session.services.first_files))
        session.open(Source(files, options), int(run) if run.isdecimal() else None)


def query_of(session: Session) -> str:
    source = session.opened
    assert source
    fields: dict[str, Any] = {"file": source.files, **source.options.model_dump(exclude_defaults=True)}
    if session.shown:
        fields["run"] = session.shown.run.number
    return "?" + urlencode(fields, doseq=True, safe="/")
