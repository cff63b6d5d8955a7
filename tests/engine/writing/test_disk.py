import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.errors import InputError
from route_predictor_plugin.engine.writing.outputs import Output
from tests.engine.storage.test_folder import store
from tests.engine.writing.test_outputs import fixes

NOBODY = 65534
WRITERS = {
    "study": lambda path: store(path, 1),
    "layer": lambda path: Output(path.with_suffix(".csv"), "fixes").write(fixes([("a", 1, 2)])),
    "sample": lambda path: Study.sample(path, scale=0.1),
}
each_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="It sets POSIX permissions.")


@contextmanager
def read_only(folder, monkeypatch):
    """Make a folder read-only. Root ignores permissions, so it acts as another user meanwhile."""
    import route_predictor_plugin.engine.sample.files  # noqa: F401  (That user may not read it.)

    monkeypatch.setattr(Path, "absolute", lambda path: path)  # Nor the folders above this one.
    monkeypatch.chdir(folder)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)


@needs_posix
@each_writer
@pytest.mark.parametrize("name", ["new", "study/."])
def test_a_read_only_folder_is_named_as_the_cause(tmp_path, monkeypatch, write, name):
    store(tmp_path / "study", 1)
    with read_only(tmp_path, monkeypatch), pytest.raises(InputError, match="permission was denied"):
        write(Path(name))


@each_writer
def test_a_name_that_is_too_long_is_named_as_the_cause(tmp_path, write):
    with pytest.raises(InputError, match=r"too long|does not allow that name"):
        write(tmp_path / ("x" * 300))
    assert not list(tmp_path.iterdir())


@each_writer
@pytest.mark.parametrize(
    ("code", "cause"),
    [(errno.EROFS, "disk is read-only"), (errno.ENOSPC, "disk is full"), (errno.EIO, "As quoted")],
)
def test_a_failing_disk_is_named_as_the_cause(tmp_path, monkeypatch, write, code, cause):
    def fail(*_, **__):
        raise OSError(code, "As quoted")

    monkeypatch.setattr(Path, "mkdir", fail)
    with pytest.raises(InputError, match=cause):
        write(tmp_path / "new")


@pytest.mark.skipif(sys.platform != "win32", reason="Only Windows refuses to replace an open file.")
def test_a_file_that_is_held_open_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("route_predictor_plugin.engine.writing.disk.RETRY_S", 0.1)
    store(tmp_path, 1)
    with (tmp_path / "study.json").open("rb"), pytest.raises(InputError, match="another program"):
        store(tmp_path, 2)
    with (tmp_path / "r.csv").open("wb"), pytest.raises(InputError, match="another program"):
        Output(tmp_path / "r.csv", "fixes", overwrite=True).write(fixes([("a", 1, 2)]))
