import sqlite3
import subprocess
import sys
from contextlib import closing

import pyogrio
import pytest

from route_predictor_plugin.engine.core.errors import InputError
from route_predictor_plugin.engine.writing import geopackage
from route_predictor_plugin.engine.writing.outputs import Output
from tests.engine.inputs import east, road_layer
from tests.engine.writing.test_outputs import fixes

#: Copies a layer with a tiny page cache, so that unfinished work reaches the disk. It waits to be
#: killed at the given statement.
COPY_AND_WAIT = """
import sqlite3, sys, time
from pathlib import Path
from route_predictor_plugin.engine.core.errors import InputError
from route_predictor_plugin.engine.writing import geopackage

source, target, last = sys.argv[1:]

def wait(statement):
    if last in statement:
        print("waiting", flush=True)
        time.sleep(60)

def connect(*arguments, **options):
    database = sqlite3.Connection(*arguments, **options)
    database.execute("PRAGMA cache_size = 1")
    database.set_trace_callback(wait)
    return database

sqlite3.connect = connect
geopackage.copy_layer(Path(source), Path(target), "fixes", overwrite=True)
"""


@pytest.fixture
def package(tmp_path):
    """A user's GeoPackage, with her own layer and an earlier export of one fix."""
    path = tmp_path / "mine.gpkg"
    road_layer(east(4), kind=["hers"]).to_file(path, layer="streets")
    Output(path, "fixes").write(fixes([("old", 1, 2)]))
    return path


def kill_an_export(package, statement="COMMIT"):
    source = package.with_name("source.gpkg")
    Output(source, "fixes").write(fixes([(str(row), row / 100, 0) for row in range(2000)]))
    command = [sys.executable, "-c", COPY_AND_WAIT, source, package, statement]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "waiting\n"
        child.kill()


def read_only(package, query):
    with closing(sqlite3.connect(f"{package.as_uri()}?mode=ro", uri=True)) as database:
        return database.execute(query).fetchone()[0]


@pytest.mark.parametrize("statement", ["BEGIN", "CREATE VIRTUAL TABLE", "COMMIT"])
def test_a_killed_export_leaves_a_file_that_opens_read_only(package, statement):
    kill_an_export(package, statement)
    assert read_only(package, "SELECT trip FROM fixes") == "old"
    assert read_only(package, "PRAGMA integrity_check") == "ok"
    assert pyogrio.read_dataframe(package, layer="streets")["kind"].tolist() == ["hers"]
    Output(package, "fixes", overwrite=True).write(fixes([("new", 1, 2)]))
    assert read_only(package, "SELECT trip FROM fixes") == "new"


def test_a_killed_export_keeps_the_edits_in_another_programs_log(package):
    with closing(sqlite3.connect(package, isolation_level=None)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("CREATE TABLE notes AS SELECT 'before' AS note")
        kill_an_export(package)
        qgis.execute("INSERT INTO notes VALUES ('after')")
        assert read_only(package, "SELECT trip FROM fixes") == "old"
    assert read_only(package, "SELECT group_concat(note) FROM notes") == "before,after"
    assert read_only(package, "PRAGMA integrity_check") == "ok"


@pytest.mark.skipif(sys.platform == "win32", reason="The test needs a symbolic link.")
def test_an_export_never_makes_a_rollback_journal_and_restores_the_mode(package):
    # SQLite would fail if it opened a journal here, since the link leads nowhere.
    package.with_name("mine.gpkg-journal").symlink_to(package.parent / "no" / "folder")
    Output(package, "fixes", overwrite=True).write(fixes([("new", 1, 2)]))
    assert read_only(package, "SELECT trip FROM fixes") == "new"
    assert read_only(package, "PRAGMA journal_mode") == "delete"
    assert not package.with_name("mine.gpkg-wal").exists()


def test_the_log_of_a_deleted_file_is_not_applied_to_a_new_one(package):
    log = package.with_name("mine.gpkg-wal")
    with closing(sqlite3.connect(package, isolation_level=None)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        qgis.execute("CREATE TABLE notes AS SELECT 'old' AS note")
        content = log.read_bytes()
    package.unlink()
    log.write_bytes(content)
    Output(package, "fixes").write(fixes([("new", 1, 2)]))
    assert read_only(package, "SELECT trip FROM fixes") == "new"


def test_a_file_that_is_being_edited_is_refused_with_that_cause(package, monkeypatch):
    monkeypatch.setattr(geopackage, "_LOCK_WAIT_S", 0.05)
    with closing(sqlite3.connect(package, isolation_level=None)) as qgis:
        qgis.execute("BEGIN IMMEDIATE")
        with pytest.raises(InputError, match="another program is editing it"):
            Output(package, "more").write(fixes([("new", 1, 2)]))
