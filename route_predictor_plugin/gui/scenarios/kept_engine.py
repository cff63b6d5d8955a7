"""An engine process that is kept between jobs, so that it loads today's trips only once.

The live engine could keep them too, but a click would then wait for a scenario, and nothing could
be cancelled.
"""

import threading
from collections.abc import Mapping
from typing import Any

from ...bridge.messages import EngineError, cancelled
from ...bridge.process import EngineProcess, IsCancelled, OnProgress
from ...bridge.tasks import Work

_POLL_S = 0.05


class KeptEngine:
    def __init__(self) -> None:
        self._process: EngineProcess | None = None
        self._in_use = threading.Lock()

    def work(self, verb: str, arguments: Mapping[str, Any]) -> Work:
        """Jobs take turns. Cancelling the one that runs ends the process."""

        def call(on_progress: OnProgress, is_cancelled: IsCancelled) -> Any:
            while not self._in_use.acquire(timeout=_POLL_S):
                if is_cancelled():
                    raise cancelled()
            try:
                if is_cancelled():
                    raise cancelled()
                return self._running().call(verb, arguments, on_progress, is_cancelled)
            except EngineError as error:
                if error.kind in ("Cancelled", "Died"):
                    self._end_process()
                raise
            finally:
                self._in_use.release()

        return call

    def stop(self) -> None:
        """Cancel its jobs first."""
        with self._in_use:
            self._end_process()

    def _running(self) -> EngineProcess:
        if self._process is None or not self._process.is_alive:
            self._end_process()
            self._process = EngineProcess(is_background=True)
        return self._process

    def _end_process(self) -> None:
        if self._process is not None:
            self._process.close()
        self._process = None
