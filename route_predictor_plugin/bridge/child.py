"""The script that the engine's Python runs: `python -I child.py SCRATCH_FOLDER`."""

import importlib
import importlib.util
import os
import queue
import shutil
import sys
import threading
import traceback
from pathlib import Path
from typing import BinaryIO


def main(scratch: str) -> None:
    incoming, replies = _take_pipes()
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, pending, scratch), daemon=True).start()
    try:
        package = _load_package(Path(__file__).resolve().parents[1])
        server = importlib.import_module(f"{package}.engine.server")
    except Exception as error:
        traceback.print_exc()
        sys.exit(_root_cause(error))  # The last line printed is the one that the user sees.
    server.serve(iter(pending.get, None), replies)


def _root_cause(error: BaseException) -> str:
    """In one line. numba and numpy wrap the error of a failed import in a page of advice."""
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return f"{type(error).__name__}: {error}".splitlines()[0]


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the request and reply pipes off standard input and output, and return them.

    Anything that a library prints then goes to standard error, and cannot corrupt a reply. Also,
    on Windows, loading a DLL hangs while another thread is reading standard input.
    """
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(b"\n")  # Ends any half line that Python printed at start-up.
    return incoming, replies


def _listen(incoming: BinaryIO, pending: queue.SimpleQueue[bytes], scratch: str) -> None:
    """Queue the requests, and exit when the pipe closes, as it does even if QGIS crashes."""
    for line in incoming:
        pending.put(line)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _load_package(folder: Path) -> str:
    """Import the package from its folder, so that no installed copy can take its place."""
    name = "route_predictor_plugin"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    if spec is None or spec.loader is None:
        raise ImportError(f"{folder} is not a package.")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return name


if __name__ == "__main__":
    main(sys.argv[1])
