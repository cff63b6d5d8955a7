"""Runs the matcher's chunks on the workers of a Dask cluster."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..core.arrays import Floats, Ragged
from ..core.errors import InputError
from ..core.progress import Progress
from .assembly import Matches
from .batches import Match
from .matcher import CHUNK_FIXES, Matcher, cut_into_chunks, join

try:
    import distributed
except ImportError as error:
    raise InputError(
        "Matching on a cluster needs Dask; install route-predictor[cluster], or name no scheduler."
    ) from error

_CONNECT_S = 10
_NO_WORKERS_S = 60
_POLL_S = 0.5


class _MatcherPlugin(distributed.WorkerPlugin):
    """Gives each worker the network once, also a worker that joins to replace a lost one."""

    def __init__(self, matcher: Matcher) -> None:
        self.arguments = matcher.centre, matcher.graph, matcher.hmm, matcher.ferries

    def setup(self, worker: Any) -> None:
        self.matcher = Matcher(*self.arguments)


def _match_chunk(chunk: tuple[Ragged, Floats], plugin_name: str) -> Matches:
    plugins: Any = distributed.get_worker().plugins
    return plugins[plugin_name].matcher.match_chunk(*chunk)


@contextmanager
def on_cluster(address: str, matcher: Matcher) -> Iterator[Match]:
    """Yield a replacement for `matcher.match`. The scheduler reruns the chunks of a lost worker."""
    plugin_name = f"route-predictor-{secrets.token_hex(6)}"

    def match(lonlat: Ragged, time_s: Floats, progress: Progress) -> Matches:
        chunks = cut_into_chunks(lonlat, time_s, CHUNK_FIXES)
        futures = [client.submit(_match_chunk, chunk, plugin_name, pure=False) for chunk in chunks]
        try:
            _wait(client, futures, progress)
            return join(client.gather(futures), chunks)
        except (OSError, distributed.KilledWorker, distributed.CancelledError) as error:
            raise _unusable(address, error) from error
        finally:
            with suppress(OSError, RuntimeError):
                client.cancel(futures)

    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise _unusable(address, error) from error
    with client:
        try:
            client.register_plugin(_MatcherPlugin(matcher), name=plugin_name)
        except (OSError, ImportError) as error:
            raise _unusable(address, error) from error
        try:
            yield match
        finally:
            with suppress(OSError, RuntimeError):
                client.unregister_worker_plugin(plugin_name)


def _wait(client: Any, futures: list[Any], progress: Progress) -> None:
    """Poll rather than block, so that the job can be cancelled."""
    without_workers_s = 0.0
    while waiting := [future for future in futures if not future.done()]:
        progress("", 1 - len(waiting) / len(futures))
        with suppress(TimeoutError):
            waiting[-1].result(_POLL_S)
        without_workers_s = 0.0 if client.nthreads() else without_workers_s + _POLL_S
        if without_workers_s > _NO_WORKERS_S:
            raise OSError("it has no workers")


def _unusable(address: str, error: BaseException) -> InputError:
    return InputError(
        f"The Dask cluster at {address} cannot be used ({error}); check the address, and that its"
        " workers run and have this version of Route Predictor."
    )
