"""The one place where HTML is made. Panel runs the markup in most of its text components, so text from a file
reaches the page only through these functions, or through a widget's options."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import panel as pn

STYLE = """
:host { font-size: 13px; line-height: 1.4; overflow-wrap: anywhere; }
p { margin: 0 0 4px; }
h3 { margin: 0 0 2px; font-size: 14px; font-weight: 600; }
.quiet { opacity: 0.72; font-size: 12px; }
.empty { opacity: 0.72; font-size: 14px; text-align: center; margin: 48px 24px; }
.problem { background: #d32f2f22; border-left: 3px solid #d32f2f; border-radius: 4px; padding: 8px 12px; margin: 0; }
table { border-collapse: collapse; width: 100%; font-size: 12px; font-variant-numeric: tabular-nums; }
th, td { text-align: right; padding: 3px 6px; border-bottom: 1px solid #80808033; }
th { font-weight: 600; overflow-wrap: normal; }
th:first-child, td:first-child { text-align: left; }
.key { display: inline-block; white-space: nowrap; margin-right: 10px; font-size: 12px; }
.key i { display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin-right: 4px; }
.key .gradient { width: 160px; margin: 0 2px; }
.bar { display: inline-block; width: 110px; height: 6px; margin: 0 10px 1px 0; border-radius: 3px; background: #fff5; }
.bar i { display: block; height: 100%; border-radius: 3px; background: white; }
.bar .endless { animation: pulse 1s ease-in-out infinite alternate; }
@keyframes pulse { from { opacity: 0.1; } to { opacity: 0.8; } }
.line { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; margin: 0; }
"""


class Markup(str):
    """HTML whose text has been escaped."""


class Text(pn.viewable.Viewer):
    def __init__(self, *parts: Markup, **layout: Any) -> None:
        super().__init__()
        layout = {"sizing_mode": "stretch_width", "margin": (4, 10)} | layout
        self.pane = pn.pane.HTML("".join(parts), stylesheets=[STYLE], disable_math=True, **layout)

    def set(self, *parts: Markup) -> None:
        self.pane.object = "".join(parts)

    def __panel__(self) -> Any:
        return self.pane


def paragraph(text: str, style: str = "") -> Markup:
    return Markup(f'<p class="{style}">{escape(text)}</p>' if text else "")


def quiet(text: str) -> Markup:
    return paragraph(text, "quiet")


def empty(text: str) -> Markup:
    return paragraph(text, "empty")


def problem(text: str) -> Markup:
    return Markup(f'<p class="problem" role="alert">{escape(text)}</p>' if text else "")


def heading(text: str) -> Markup:
    return Markup(f"<h3>{escape(text)}</h3>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return Markup(f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>")


def key(colour: str, name: str, detail: str) -> Markup:
    swatch = f'<i style="background:{escape(colour)}"></i>'
    return Markup(f'<span class="key">{swatch}{escape(name)} <span class="quiet">{escape(detail)}</span></span> ')


def gradient(colours: Sequence[str], lowest: str, highest: str) -> Markup:
    swatch = f'<i class="gradient" style="background:linear-gradient(to right, {escape(", ".join(colours))})"></i>'
    return Markup(f'<span class="key">{escape(lowest)} {swatch} {escape(highest)}</span>')


def progress_line(text: str, share: float | None) -> Markup:
    filled = 'class="endless"' if share is None else f'style="width:{share:.0%}"'
    return Markup(f'<p class="line" role="status"><span class="bar"><i {filled}></i></span>{escape(text)}</p>')
