"""Times a command, and watches the memory of its whole process tree."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

CELLCOMB = [sys.executable, "-m", "cellcomb_app.cli"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak: int
    """Resident bytes."""
    output: str


def measured(command, **options):
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], stdout=output, **options)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(seconds, peak, output.read())


def watch_own_memory():
    """Returns a function that gives the peak resident bytes of this process since this call."""
    peak, process = [0], psutil.Process()

    def watch():
        while True:
            peak[0] = max(peak[0], process.memory_info().rss)
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    return lambda: peak[0]


def table_row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def table_header(*titles):
    print()
    table_row(*titles)
    print("|---" * len(titles) + "|")
