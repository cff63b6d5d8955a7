"""Saves a file whole or not at all, and never over another without leave."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from .errors import InputError, OutputExistsError

#: What a spreadsheet would run: a cell that opens with one of these, and is no plain number.
_FORMULA = re.compile(r"^(?![-+]?[\d.]+$)(?=[\t\r]|\s*[-=+@])")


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
        raise OutputExistsError(f"{path} exists already; choose another name, or overwrite it.")


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """The same name in a temporary folder on the same disk."""
    try:
        with TemporaryDirectory(prefix=".route-predictor-", dir=path.parent) as folder:
            yield Path(folder, path.name)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} could not be written ({cause}); free some disk space, close the file in"
            " other programs, or choose another."
        ) from error


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write straight to a path, such as `replacing` gives. No text can become a formula."""

    def defused(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    table = pd.DataFrame(frame).rename(columns=defused)
    for name, column in table.items():
        if column.dtype.kind == "O":
            risky = {cell: defused(cell) for cell in column.unique() if defused(cell) is not cell}
            table[name] = column.astype(object).replace(risky) if risky else column
    table.to_csv(path, index=False)
