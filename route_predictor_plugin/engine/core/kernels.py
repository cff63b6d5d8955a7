"""Compiles kernels with numba, and runs them over chunks on all cores."""

import hashlib
import os
import sys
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


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    if function is None:
        return lambda function: kernel(function, **options)
    root = os.environ.get("ROUTE_PREDICTOR_CACHE") or user_cache_path("route-predictor")
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(root, _fingerprint(function.__module__)))
    try:
        return numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = theirs


@cache
def _fingerprint(name: str) -> str:
    """Hash a module with those whose kernels it imports: numba's cache misses edits to them."""
    module = sys.modules[name]
    kernels = [each for each in vars(module).values() if numba.extending.is_jitted(each)]
    tuples = [each for each in vars(module).values() if hasattr(each, "_fields")]
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for imported in sorted({each.__module__ for each in kernels} - {name}):
        digest.update(_fingerprint(imported).encode())
    digest.update(repr([each._fields for each in tuples]).encode())
    return digest.hexdigest()[:16]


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
