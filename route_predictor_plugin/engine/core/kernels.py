"""Compiles kernels with numba, and runs them over chunks on all cores."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from platformdirs import user_cache_path

from .progress import Progress, silent

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_ENGINE = Path(__file__).resolve().parents[1]
_LAST_USED = "route-predictor-last-used"
_UNUSED_S = 7 * 86_400


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    if function is None:
        return lambda function: kernel(function, **options)
    folder = _cache_folder()
    compile = numba.njit(nogil=True, cache=folder is not None, error_model="numpy", **options)
    # numba reads this global as it wraps the function. The caller's own kernels keep theirs.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return compile(function)
    finally:
        numba.config.CACHE_DIR = previous


def _source_hash() -> str:
    """A hash of all the engine's source, and of the package's own modules, such as the settings.

    numba's cache notices an edit only in the file that defines a kernel. But a kernel compiles in
    the constants and the functions of other files too.
    """
    digest = hashlib.sha256()
    for file in sorted([*_ENGINE.rglob("*.py"), *_ENGINE.parent.glob("*.py")]):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _cache_folder() -> Path | None:
    """None if it cannot be written: numba would then cache beside the source, under no hash."""
    root = Path(os.environ.get("ROUTE_PREDICTOR_CACHE") or user_cache_path("route-predictor"))
    folder = root / _source_hash()
    try:
        if not folder.exists():
            _remove_unused(root)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _LAST_USED).touch()
    except OSError:
        return None
    return folder


def _remove_unused(root: Path) -> None:
    """Each update of the plugin leaves the cache of the version before it."""
    for mark in root.glob(f"*/{_LAST_USED}"):
        if time.time() - mark.stat().st_mtime > _UNUSED_S:
            shutil.rmtree(mark.parent, ignore_errors=True)


def threads() -> int:
    """The cores to use: all that this process may, unless NUMBA_NUM_THREADS says fewer."""
    return int(numba.config.NUMBA_NUM_THREADS)


def map_chunks(
    work: Callable[[int, int], Result],
    count: int,
    size: int,
    *,
    stage: str = "",
    progress: Progress = silent,
) -> list[Result]:
    """Call `work(start, stop)` on each chunk of `range(count)`, in threads, keeping the order."""
    chunks = [(start, min(start + size, count)) for start in range(0, count, size)]
    if len(chunks) == 1:
        return [work(*chunks[0])]
    results = []
    pool = ThreadPoolExecutor(threads())
    try:
        for result in pool.map(lambda chunk: work(*chunk), chunks):
            results.append(result)
            progress(stage, len(results) / len(chunks))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
