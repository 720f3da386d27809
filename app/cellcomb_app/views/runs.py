"""The saved runs of the open dataset."""

from io import BytesIO, TextIOWrapper
from typing import Any

import panel as pn
import panel_material_ui as pmui

from cellcomb.io.export import write_labels
from cellcomb.workspace.runs import Run
from cellcomb_app import markup
from cellcomb_app.state.labelings import name_of
from cellcomb_app.state.session import Session


class RunList(pn.viewable.Viewer):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._title = markup.Text()
        self._list = pmui.MenuList(sizing_mode="stretch_width", margin=0, css_classes=["runs"])
        self._list.on_click(lambda item: self._with_run(item, session.show))
        self._list.on_action("delete", lambda item: self._with_run(item, self._ask_to_delete))
        self._doomed: Run | None = None
        self._question = markup.Text()
        answers = pn.Row(
            pmui.Button(label="Keep it", variant="text", on_click=lambda _: self._answer(delete=False)),
            pmui.Button(label="Delete for good", color="error", on_click=lambda _: self._answer(delete=True)),
            align="end",
        )
        self._dialog = pmui.Dialog(self._question, answers, title="Delete this run?", close_on_click=True, margin=0)
        self._download = pmui.FileDownload(
            callback=self._labels,
            label="Labels as CSV",
            variant="text",
            size="small",
            margin=(0, 6),
            filename="labels.csv",
        )
        session.param.watch(lambda *_: self._update(), ["runs", "shown"])
        self._update()

    def __panel__(self) -> Any:
        top = pn.Row(self._title, self._download, sizing_mode="stretch_width")
        return pn.Column(top, self._list, self._dialog, sizing_mode="stretch_width")

    def _with_run(self, item: dict[str, Any], action: Any) -> None:
        for run in self.session.runs:
            if name_of(run) == item["label"]:
                action(run)

    def _ask_to_delete(self, run: Run) -> None:
        self._doomed, self._dialog.open = run, True
        self._question.set(markup.paragraph(f"{name_of(run)}, with its labels and markers."))

    def _answer(self, *, delete: bool) -> None:
        run, self._doomed, self._dialog.open = self._doomed, None, False
        if run and delete:
            self.session.delete(run)

    def _update(self) -> None:
        runs, shown = self.session.runs[::-1], self.session.shown
        self._title.set(markup.heading("Runs"), markup.quiet("" if runs else "Each run is saved here."))
        items = [
            {
                "label": name_of(run),
                "secondary": f"{run.clusters} cluster{'s' * (run.clusters > 1)}, {run.seconds:.1f} s",
                "icon": None,
                "actions": [{"label": "Delete this run", "icon": "delete_outline", "action": "delete", "inline": True}],
            }
            for run in runs
        ]
        self._list.items = items
        self._list.active = runs.index(shown.run) if shown and shown.run in runs else None
        self._download.param.update(
            visible=shown is not None, filename=f"run-{shown.run.number if shown else 0}-labels.csv"
        )

    def _labels(self) -> BytesIO:
        text = TextIOWrapper(BytesIO(), encoding="utf-8", newline="")
        write_labels(text, self.session.dataset.cell_names(), self.session.shown.clusters.codes)
        file = text.detach()
        file.seek(0)
        return file
