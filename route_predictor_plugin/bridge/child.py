"""The script that the engine's Python runs: `python -I child.py SCRATCH_FOLDER`."""

import importlib
import importlib.util
import os
import queue
import shutil
import sys
import threading
from pathlib import Path
from typing import BinaryIO


def main(scratch: str) -> None:
    incoming, replies = _take_pipes()
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, pending, scratch), daemon=True).start()
    package = _load_package(Path(__file__).resolve().parents[1])
    importlib.import_module(f"{package}.engine.server").serve(iter(pending.get, None), replies)


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Keep the pipes for the protocol alone: whatever else is printed goes to the log.

    On Windows, loading a DLL also hangs while another thread reads standard input.
    """
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(b"\n")  # Ends anything that Python's own start-up printed.
    return incoming, replies


def _listen(incoming: BinaryIO, pending: queue.SimpleQueue[bytes], scratch: str) -> None:
    """The pipe closes when QGIS ends, however it ends. A study survives a stop at any point."""
    for line in incoming:
        pending.put(line)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _load_package(folder: Path) -> str:
    """Load this very copy, whatever wheel or other plugin of the same name is installed."""
    name = "route_predictor_plugin"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    if spec is None or spec.loader is None:
        raise ImportError(f"{folder} is not a package.")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return name


if __name__ == "__main__":
    main(sys.argv[1])
