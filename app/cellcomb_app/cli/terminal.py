"""Text and progress bars in the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from cellcomb.progress import Event, Progress, Stage


def printable(text: str) -> str:
    """Names come from files, and must not carry commands to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def say(*lines: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On stderr, and only where that is a terminal."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    display = bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    def report(event: Event) -> None:
        if isinstance(event, Stage):
            name = printable(event.name)
            if not display.tasks or display.tasks[0].description != name:
                for task in display.task_ids:
                    display.remove_task(task)
                display.add_task(name, total=event.total)
            display.update(display.task_ids[0], completed=event.done, total=event.total)

    with display:
        yield report
