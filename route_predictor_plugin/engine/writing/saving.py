"""Saves a file whole or not at all: it is written as a draft, then renamed into place."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from ...paths import full_path
from ..core.errors import InputError, OutputExistsError
from .disk import explain_failure, retry_while_in_use

_SCRATCH_PREFIX = ".route-predictor-"
#: Raised when another process holds a lock, or when the disk does not support locks.
_LOCK_ERRORS = (OSError, NotImplementedError)


@contextmanager
def replacing(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a draft path, and move the file written there to `path` when the block ends."""
    path = full_path(path)
    check_output(path, overwrite=overwrite)
    with scratch(path) as draft:
        yield draft
        check_output(path, overwrite=overwrite)
        move_into_place(draft, path)


def check_output(path: Path, *, overwrite: bool) -> None:
    with explain_output_failure(path):
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent}; make it, or choose another.")
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file.")
        if path.exists() and not overwrite:
            raise OutputExistsError(f"{path} exists already")


def explain_output_failure(path: Path) -> AbstractContextManager[None]:
    return explain_failure(f"{path} could not be written")


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Yield a path with the same extension, in an empty temporary folder beside `path`."""
    with explain_output_failure(path), ExitStack() as stack:
        _remove_abandoned(path.parent)
        # Not mkdtemp: on Windows it hangs in a read-only folder, and the files made in its folder
        # can be opened by their owner alone.
        folder = path.with_name(_SCRATCH_PREFIX + secrets.token_hex(4))
        folder.mkdir()
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with suppress(*_LOCK_ERRORS):
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        (folder / "draft").mkdir()
        yield folder / "draft" / f"new{path.suffix}"


def move_into_place(draft: Path, path: Path, sidecars: Sequence[Path] = ()) -> None:
    """Move a draft from `scratch`, with the files written beside it, to `path`.

    `sidecars` are the files that may belong to an old file at `path`. They are removed with it.
    """
    # The main file moves last, so that it never appears without its sidecars.
    files = sorted(draft.parent.iterdir(), key=lambda file: file == draft)
    for file in files:
        with retry_while_in_use(partial(file.open, "r+b")) as written:
            os.fsync(written.fileno())
    renames = [(file, path.with_suffix(file.suffix)) for file in files]
    if sidecars:
        old_files = [file for file in (path, *sidecars) if file.exists()]
        set_aside = [(file, draft.with_name(f"old{file.suffix}")) for file in old_files]
        renames = set_aside + renames
    retry_while_in_use(lambda: _rename_all_or_none(renames))


def _rename_all_or_none(renames: Sequence[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in renames:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _remove_abandoned(folder: Path) -> None:
    """Remove the scratch folders of killed jobs. A running job holds the lock in its own."""
    for draft in folder.glob(f"{_SCRATCH_PREFIX}*/draft"):
        with suppress(*_LOCK_ERRORS):
            with FileLock(draft.with_name("lock"), timeout=0):
                shutil.rmtree(draft)
            shutil.rmtree(draft.parent)
