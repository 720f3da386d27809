"""Runs a call in a process that can be killed, for libraries that hold the GIL or cannot be interrupted.

This is a plain subprocess, since `multiprocessing` would import the user's script again in the child.
Pickles pass only through the pipes between the two, and are never stored.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from cellcomb.context import HEARTBEAT_SECONDS, Context
from cellcomb.errors import CellcombError
from cellcomb.progress import Event, Stage

Result = TypeVar("Result")


def call_in_child(function: Callable[..., Result], *arguments: Any, context: Context, stage: str) -> Result:
    """Return `function(*arguments, report)`, computed in a child whose events reach `context.report`.

    `function` must be importable. The child imports its module, so keep that module's imports light.
    """
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if path),
        "NUMBA_NUM_THREADS": str(context.resources.threads),
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONWARNINGS": "ignore:resource_tracker",  # It cleans up after a killed child, and would say so.
    }
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    courier = threading.Thread(target=_exchange, args=(child, (function, arguments), messages), daemon=True)
    courier.start()
    try:
        return cast(Result, _await_result(messages, context, Stage(stage)))
    finally:
        child.kill()
        courier.join()
        with suppress(OSError):  # Closing flushes whatever a killed child left unread.
            child.__exit__(None, None, None)
        child.wait()


def _exchange(child: subprocess.Popen[bytes], call: Any, messages: queue.SimpleQueue[tuple[str, Any]]) -> None:
    assert child.stdin
    assert child.stdout
    try:
        _send(child.stdin, call)
        while True:
            messages.put(pickle.load(child.stdout))
    except (EOFError, OSError, pickle.UnpicklingError):
        messages.put(("died", None))
    except Exception as error:
        messages.put(("error", error))


def _await_result(messages: queue.SimpleQueue[tuple[str, Any]], context: Context, stage: Stage) -> Any:
    while True:
        try:
            kind, content = messages.get(timeout=HEARTBEAT_SECONDS)
        except queue.Empty:
            context.report(stage)
            continue
        if kind == "result":
            return content
        if kind == "error":
            raise content
        if kind == "died":
            raise CellcombError(
                f'The process for "{stage.name}" ended without a result, most likely for lack of memory. '
                "Close other programs or use fewer cells, and run again."
            )
        if isinstance(content, Stage):
            stage = content
        context.report(content)


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A library's print must not corrupt the replies.

    def report(event: Event) -> None:
        _send(replies, ("event", event))

    # Once the parent has gone, the next report breaks the pipe and ends the child.
    with suppress(KeyboardInterrupt, BrokenPipeError, EOFError):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            _send(replies, ("result", function(*arguments, report)))
        except (CellcombError, MemoryError) as error:
            _send(replies, ("error", error))
        except Exception:
            _send(replies, ("error", RuntimeError(traceback.format_exc())))


if __name__ == "__main__":
    _serve()
