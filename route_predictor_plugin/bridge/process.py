"""Runs the engine in a child process, and asks it things from any thread."""

import gc
import json
import os
import queue
import shutil
import subprocess  # nosec B404
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

from ..settings import MatchSettings, describe
from ..verbs import GET_ROADS
from .exits import died
from .installer.commands import proxy_variables
from .installer.location import find_engine
from .messages import EngineError, bug, cancelled, log, tr
from .sources import LayerSource

OnProgress: TypeAlias = Callable[[str, float], None]
IsCancelled: TypeAlias = Callable[[], bool]

_CHILD = Path(__file__).with_name("child.py")
_POLL_S = 0.05
_END_WAIT_S = 2.0
_DELETE_TRIES = 10
_BACKGROUND_NICENESS = 5
_SAMPLE_ROWS = 2000  #: Enough for the engine to recognise a layer's fields.
#: For each input, the key under which the verb `propose_fields` lists the columns that are read.
_COLUMNS_KEY = {"roads": "road_columns", "gps": "gps_columns"}
_MATCH_SETTINGS = {setting.name for setting in describe(MatchSettings)}


def _silent(stage: str, fraction: float) -> None:
    """Report nothing."""


def _never() -> bool:
    return False


def run_job(
    verb: str,
    arguments: Mapping[str, Any],
    *,
    on_progress: OnProgress = _silent,
    is_cancelled: IsCancelled = _never,
) -> Any:
    """Run one of `engine/server.py`'s verbs in a new child, and wait for its result.

    An argument may be a `LayerSource`. Raises `EngineError`, also when it is cancelled.
    """
    with closing(EngineProcess(is_background=True, for_verb=verb)) as process:
        return process.call(verb, arguments, on_progress, is_cancelled)


class EngineProcess:
    """The engine in a child process, with its own temporary folder. One call at a time."""

    def __init__(self, *, is_background: bool = False, for_verb: str = "") -> None:
        """A background process has a low priority, so that QGIS and live answers stay quick.

        Only a process for the verb that downloads roads is told QGIS's proxy, with its password.
        """
        engine = find_engine()
        if engine is None:
            sentence = tr("The engine is not installed; open the Route Predictor panel to do so.")
            raise EngineError(sentence, "NotInstalled")
        self.scratch = Path(tempfile.mkdtemp(prefix="route-predictor-"))
        proxy = proxy_variables() if for_verb == GET_ROADS.name else {}
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.scratch))
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        flags |= getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0) if is_background else 0
        try:
            # No shell is involved, and the command holds only the engine's Python and our paths.
            self._child = subprocess.Popen(  # nosec B603
                [str(engine.python), "-I", "-u", "-X", "utf8", str(_CHILD), str(self.scratch)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=engine.variables | temporary | proxy,
                creationflags=flags,
            )
        except OSError as error:
            shutil.rmtree(self.scratch, ignore_errors=True)
            sentence = tr("The engine could not be started ({}); install it again.")
            raise EngineError(sentence.format(error), "Died") from error
        if is_background and hasattr(os, "setpriority"):
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._child.pid, _BACKGROUND_NICENESS)
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._last_printed = ""
        self._threads = [
            threading.Thread(target=self._write_requests, args=[self._child.stdin], daemon=True),
            threading.Thread(target=self._read_replies, args=[self._child.stdout], daemon=True),
            threading.Thread(target=self._forward_log, args=[self._child.stderr], daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def call(
        self,
        verb: str,
        arguments: Mapping[str, Any],
        on_progress: OnProgress = _silent,
        is_cancelled: IsCancelled = _never,
    ) -> Any:
        """Run a verb, and return its result. An argument may be a `LayerSource`.

        After an `EngineError` of the kind "Cancelled" or "Died", the process must be closed.
        """
        sources = {name: each for name, each in arguments.items() if isinstance(each, LayerSource)}
        if not sources:
            return self._exchange(verb, arguments, on_progress, is_cancelled)
        plain = {
            name: value
            for name, value in arguments.items()
            if name not in sources and value is not None
        }
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as folder:
            for name, source in sources.items():
                plain = source.settings(name) | plain
                copy = Path(folder, name)
                if name not in _COLUMNS_KEY:
                    plain[name] = source.write(copy, is_cancelled, on_progress=on_progress)
                elif source.path is not None:
                    plain[name] = source.path
                elif verb == "propose_fields":
                    plain[name] = source.write(copy, is_cancelled, rows=_SAMPLE_ROWS)
                elif "study" in plain:  # The study's own settings may name any column.
                    plain[name] = source.write(copy, is_cancelled, on_progress=on_progress)
                else:
                    sample = source.write(
                        Path(folder, f"{name}-sample"), is_cancelled, rows=_SAMPLE_ROWS
                    )
                    columns = self._needed_columns(name, sample, plain, is_cancelled)
                    plain[name] = source.write(copy, is_cancelled, columns, on_progress=on_progress)
            return self._exchange(verb, plain, on_progress, is_cancelled)

    def close(self) -> None:
        """Kill the process. That is safe at any moment, as a study is replaced atomically."""
        self._child.kill()
        self._wait_for_end()
        # Windows refuses to delete a file until the dying process, or a virus scanner, lets go.
        for _ in range(_DELETE_TRIES):
            shutil.rmtree(self.scratch, ignore_errors=True)
            if not self.scratch.exists():
                break
            time.sleep(_POLL_S)

    def _wait_for_end(self) -> int:
        """Return the exit status, once the pipes have closed too.

        On Windows, an environment's python.exe is only a launcher. The real Python is its child,
        which ends a moment after it, and holds the pipes until then.
        """
        self._requests.put(None)
        status = self._child.wait()
        for thread in self._threads:
            thread.join(_END_WAIT_S)
        return status

    def _needed_columns(
        self, name: str, sample: str, arguments: Mapping[str, Any], is_cancelled: IsCancelled
    ) -> list[str]:
        """Ask which columns of a sample the engine would read, so that only those are copied."""
        settings = {key: value for key, value in arguments.items() if key in _MATCH_SETTINGS}
        proposal = self._exchange(
            "propose_fields", {name: sample} | settings, _silent, is_cancelled
        )
        return proposal[_COLUMNS_KEY[name]]

    def _exchange(
        self,
        verb: str,
        arguments: Mapping[str, Any],
        on_progress: OnProgress,
        is_cancelled: IsCancelled,
    ) -> Any:
        request = json.dumps({"verb": verb, "arguments": arguments}, default=os.fspath)
        self._requests.put(request.encode() + b"\n")
        while "stage" in (reply := self._next_reply(is_cancelled)):
            on_progress(reply["stage"], reply["fraction"])
        self._last_printed = ""
        if reply.get("kind") == "Bug":
            raise bug(reply["error"])
        if "error" in reply:
            raise EngineError(reply["error"], reply["kind"], reply.get("answers", {}))
        return reply["result"]

    def _next_reply(self, is_cancelled: IsCancelled) -> dict[str, Any]:
        while not is_cancelled():
            try:
                reply = self._replies.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if reply is not None:
                return reply
            status = self._wait_for_end()
            raise died(status, self._last_printed)
        raise cancelled()

    def _write_requests(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            for request in iter(self._requests.get, None):
                pipe.write(request)
                pipe.flush()

    def _read_replies(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                # Skip anything that Python printed at start-up, before child.py took the pipe.
                with suppress(ValueError):
                    if isinstance(reply := _parse(line), dict):
                        self._replies.put(reply)
        self._replies.put(None)

    def _forward_log(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                if text := line.decode(errors="replace").rstrip():
                    self._last_printed = text
                    log(text)


def _parse(reply: bytes) -> Any:
    """Parse a reply, with each line's coordinates as tuples and the garbage collector paused.

    The collector stops tracking a tuple of numbers, but never a list. With lists, every few
    clicks would set off a full collection, which freezes QGIS for 70 ms.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return json.loads(reply, object_hook=_lines_to_tuples)
    finally:
        if was_collecting:
            gc.enable()


def _lines_to_tuples(part: dict[str, Any]) -> dict[str, Any]:
    if isinstance(part.get("line"), list):
        part["line"] = tuple(map(tuple, part["line"]))
    for key in ("lines", "onward"):
        if isinstance(part.get(key), list):
            part[key] = [tuple(map(tuple, line)) for line in part[key]]
    return part
