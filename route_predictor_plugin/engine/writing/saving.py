"""Saves a file whole or not at all, and never over another without leave."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from filelock import FileLock

from ..core.errors import InputError, OutputExistsError
from .delimited import write_delimited
from .encoding import attributes

_SCRATCH = ".route-predictor-"
_NO_LOCK = (OSError, NotImplementedError)  #: Another holds it, or the disk has no locks.


@contextmanager
def replacing(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """A path to write to. What is written there and beside it then moves into place."""
    check_output(path, overwrite=overwrite)
    with scratch(path) as draft:
        yield draft
        check_output(path, overwrite=overwrite)
        files = sorted(draft.parent.iterdir(), key=lambda file: file.suffix == draft.suffix)
        for file in files:
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        for file in files:
            file.replace(path.with_name(file.name))


def check_output(path: Path, *, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}; make it, or choose another.")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file.")
    if path.exists() and not overwrite:
        raise OutputExistsError(f"{path} exists already")


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """The same name in an empty, temporary folder on the same disk."""
    with explaining(path), ExitStack() as stack:
        _remove_abandoned(path.parent)
        folder = Path(stack.enter_context(TemporaryDirectory(prefix=_SCRATCH, dir=path.parent)))
        with suppress(*_NO_LOCK):
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        (folder / "draft").mkdir()
        yield folder / "draft" / path.name


def _remove_abandoned(folder: Path) -> None:
    """A job that was cancelled, and so killed, leaves its draft but not its lock."""
    for draft in folder.glob(f"{_SCRATCH}*/draft"):
        with suppress(*_NO_LOCK):
            with FileLock(draft.with_name("lock"), timeout=0):
                shutil.rmtree(draft)
            shutil.rmtree(draft.parent)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure to write into a sentence."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} could not be written ({cause}); free some disk space, close the file in"
            " other programs, or choose another."
        ) from error


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write straight to a path, such as `replacing` gives."""
    write_delimited([attributes(frame)], path)
