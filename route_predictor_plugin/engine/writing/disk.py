"""File operations that studies and outputs share, and the messages for their failures."""

import errno
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..core.errors import InputError

Result = TypeVar("Result")

RETRY_S = 5.0
_RETRY_PAUSE_S = 0.05

_FULL = "the disk is full; free some disk space, or choose another folder"
_DENIED = "permission was denied; ask for access to it, or choose another folder"
_IN_USE = "another program is using it; close it there, and try again"
_TOO_LONG = "its name or its path is too long; choose a shorter one"
_NOT_A_FOLDER = "a file has the name of one of its folders; choose another folder"
_BY_ERRNO = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: "your disk quota is used up; free some disk space, or choose another folder",
    errno.EFBIG: "a file would be too large for this disk; choose a folder on another",
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
    errno.EROFS: "the disk is read-only; choose a folder on another",
    errno.EBUSY: _IN_USE,
    errno.ENAMETOOLONG: _TOO_LONG,
    errno.ENOTDIR: _NOT_A_FOLDER,
    errno.EEXIST: _NOT_A_FOLDER,
}
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: _DENIED,
    sqlite3.SQLITE_BUSY: "another program is editing it; save the edits there, and try again",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore it from a copy, or choose another name",
}
_BY_WINDOWS_CODE = {
    32: _IN_USE,  # ERROR_SHARING_VIOLATION
    33: _IN_USE,  # ERROR_LOCK_VIOLATION
    123: "Windows does not allow that name; choose another",  # ERROR_INVALID_NAME
    206: _TOO_LONG,  # ERROR_FILENAME_EXCED_RANGE
}
_WINDOWS_ACCESS_DENIED = 5
_WINDOWS_MAX_PATH = 260


def retry_while_in_use(operation: Callable[[], Result]) -> Result:
    """Run a file operation, and repeat it for up to `RETRY_S` while it is denied.

    Windows cannot replace a file that is open, or open one that is being replaced. Virus
    scanners and sync clients open files briefly at any time.
    """
    deadline = time.monotonic() + RETRY_S
    while True:
        try:
            return operation()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_RETRY_PAUSE_S)


@contextmanager
def explain_failure(what_failed: str, error_type: type[InputError] = InputError) -> Iterator[None]:
    """Turn a disk error into a message: `what_failed`, then the cause and the remedy."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise error_type(f"{what_failed}: {cause_and_remedy(error)}.") from error


def cause_and_remedy(error: OSError | sqlite3.Error) -> str:
    """Advice chosen by the error's code. An unknown error is quoted."""
    if isinstance(error, sqlite3.Error):
        # The low byte of SQLite's extended result code is the primary code.
        advice = _BY_SQLITE_CODE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
    else:
        advice = _windows_advice(error) or _BY_ERRNO.get(error.errno or 0)
    if advice:
        return advice
    quoted = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
    return f"{quoted.rstrip('.')}; check the disk and its free space, or choose another folder"


def _windows_advice(error: OSError) -> str | None:
    """Windows reports several causes under the errno of another."""
    code = getattr(error, "winerror", None)
    if code == _WINDOWS_ACCESS_DENIED and error.filename2 and os.access(error.filename2, os.W_OK):
        return _IN_USE  # A rename onto a writable file is denied when that file is open.
    is_long = len(str(error.filename2 or error.filename)) >= _WINDOWS_MAX_PATH
    if sys.platform == "win32" and error.errno == errno.ENOENT and is_long:
        return _TOO_LONG
    return _BY_WINDOWS_CODE.get(code or 0)
