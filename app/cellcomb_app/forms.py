"""Widgets made from parameter declarations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import panel_material_ui as pmui

from cellcomb.parameters import Setting

AUTOMATIC = "automatic"
COMPACT: dict[str, Any] = {"size": "small", "sizing_mode": "stretch_width", "margin": (6, 10)}


class Form:
    """`options` gives the choices for a setting whose choices come from the dataset."""

    def __init__(
        self,
        settings: Iterable[Setting],
        on_change: Callable[[], None],
        values: Mapping[str, Any] | None = None,
        options: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.settings = {setting.name: setting for setting in settings}
        self.widgets = {
            name: _widget(
                setting, (values or {}).get(name, setting.default), (options or {}).get(name, setting.choices)
            )
            for name, setting in self.settings.items()
        }
        for widget in self.widgets.values():
            widget.param.watch(lambda _: on_change(), "value")

    def values(self) -> dict[str, Any]:
        return {name: _value(self.settings[name], widget.value) for name, widget in self.widgets.items()}

    def part(self, *, main: bool) -> list[Any]:
        return [widget for name, widget in self.widgets.items() if self.settings[name].main == main]


def _widget(setting: Setting, value: Any, choices: Sequence[str]) -> Any:
    common = COMPACT | {"label": setting.title, "description": setting.description}
    if setting.many:
        del common["size"]
        return pmui.MultiChoice(options=list(choices), value=list(value or ()), **common)
    if choices:
        listed = [AUTOMATIC, *choices] if setting.optional else list(choices)
        return pmui.Select(options=listed, value=value if value in choices else listed[0], **common)
    if setting.type is bool:
        return pmui.Checkbox(value=value, **common)
    if setting.type is str:
        return pmui.TextInput(value=value or "", **common)
    # No bounds on the widget: it would put a number in place of the user's without a word. Run explains instead.
    if setting.type is int:
        return pmui.IntInput(value=value, **common)
    return pmui.FloatInput(value=value, step=0.1, **common)


def _value(setting: Setting, value: Any) -> Any:
    return None if setting.optional and value in (AUTOMATIC, "", []) else value
