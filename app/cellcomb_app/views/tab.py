"""A view that costs something to draw, and so draws only while its tab is open."""

import panel as pn

from cellcomb_app.state.session import Session


class TabView(pn.viewable.Viewer):
    def __init__(self, session: Session, *watched: str) -> None:
        super().__init__()
        self.session = session
        self._is_open, self._is_stale = False, True
        session.param.watch(lambda *_: self.refresh(), list(watched), precedence=1)

    def set_open(self, is_open: bool) -> None:
        self._is_open = is_open
        if self._is_stale:
            self.refresh()

    def refresh(self) -> None:
        self._is_stale = not self._is_open
        if self._is_open:
            self.draw()

    def draw(self) -> None:
        raise NotImplementedError
