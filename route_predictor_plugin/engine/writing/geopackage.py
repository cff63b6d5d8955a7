"""Puts one layer into a GeoPackage in place, in a single SQLite transaction.

The file is not replaced, because QGIS may have it open. GDAL's own overwrite is not used, because
it deletes the old layer before it writes the new one.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError, OutputExistsError

_LOCK_WAIT_S = 10.0
#: The tables that describe layers, in an order that their foreign keys allow.
_CATALOGUES = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")
#: Optional tables that may also refer to a layer.
_OTHER_MENTIONS = ("gpkg_data_columns", "gpkg_metadata_reference")


def is_geopackage(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def check_layer(target: Path, name: str, *, overwrite: bool) -> None:
    """Make the checks of `copy_layer`, before the layer is computed."""
    with closing(sqlite3.connect(target, _LOCK_WAIT_S)) as database:
        _checked_tables(database, target, name, overwrite)


def copy_layer(source: Path, target: Path, name: str, *, overwrite: bool) -> None:
    """Copy the only layer of `source`. It must be in WGS 84, which every GeoPackage defines."""
    connection = sqlite3.connect(target, _LOCK_WAIT_S, isolation_level=None)
    with closing(connection) as database, _write_ahead_log(database), database:
        database.execute("ATTACH ? AS source", [str(source)])
        database.execute("BEGIN IMMEDIATE")
        tables = _checked_tables(database, target, name, overwrite)
        if name.lower() in tables:
            _drop(database, name, tables)
        _copy(database, name, tables)


def remove_journals(path: Path) -> None:
    """Remove the journals of a deleted database, which SQLite would apply to a new one."""
    for ending in ("-wal", "-shm", "-journal"):
        path.with_name(path.name + ending).unlink(missing_ok=True)


@contextmanager
def _write_ahead_log(database: sqlite3.Connection) -> Iterator[None]:
    """Put the database in WAL mode for the block, unless it is in that mode already.

    A process killed in SQLite's default mode leaves a hot journal, and the file cannot be opened
    read-only until a writer rolls that back. In WAL mode readers ignore an unfinished transaction.
    """
    if database.execute("PRAGMA main.journal_mode").fetchone() == ("wal",):
        yield
        return
    # With an exclusive lock, WAL mode needs no shared memory, which network drives lack.
    database.execute("PRAGMA main.locking_mode = EXCLUSIVE")
    # Entering and leaving WAL mode each rewrite the first page. Going by way of MEMORY keeps
    # those two writes from making a journal file. MEMORY is not stored in the database.
    database.execute("PRAGMA main.journal_mode = MEMORY")
    if database.execute("PRAGMA main.journal_mode = WAL").fetchone() != ("wal",):
        raise OSError("SQLite cannot keep a write-ahead log there")
    try:
        yield
    finally:
        with suppress(sqlite3.OperationalError):  # The file is valid in WAL mode too.
            database.execute("PRAGMA main.journal_mode = MEMORY")


def _checked_tables(
    database: sqlite3.Connection, target: Path, name: str, overwrite: bool
) -> set[str]:
    """The target's table names in lower case. Refuses a target that cannot take the layer."""
    tables = {row[0].lower() for row in database.execute("SELECT name FROM main.sqlite_master")}
    if "gpkg_contents" not in tables:
        raise InputError(f"{target} is a database but not a GeoPackage; choose another name.")
    if name.lower() in tables and not overwrite:
        raise OutputExistsError(f"{target} has a layer '{name}' already")
    return tables


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _drop(database: sqlite3.Connection, name: str, tables: set[str]) -> None:
    mention = "WHERE table_name = ? COLLATE NOCASE"
    columns = database.execute(
        f"SELECT column_name FROM main.gpkg_geometry_columns {mention}",  # nosec B608
        [name],
    ).fetchall()
    database.execute(f"DROP TABLE main.{_quoted(name)}")
    for (column,) in columns:
        database.execute(f"DROP TABLE IF EXISTS main.{_quoted(f'rtree_{name}_{column}')}")
    for catalogue in tables.intersection(_CATALOGUES + _OTHER_MENTIONS):
        database.execute(f"DELETE FROM main.{catalogue} {mention}", [name])  # nosec B608


def _copy(database: sqlite3.Connection, name: str, tables: set[str]) -> None:
    schema = database.execute(
        "SELECT type, name, tbl_name, sql FROM source.sqlite_master"
    ).fetchall()
    definitions = {table: sql for kind, table, _, sql in schema if kind == "table"}
    for table in (name, *_CATALOGUES):
        if table not in definitions:
            continue
        if table not in _CATALOGUES or table not in tables:
            database.execute(definitions[table])
        _copy_rows(database, table)
    index = f"rtree_{name}_geom"
    if index in definitions:  # A table with no geometry has none.
        database.execute(definitions[index])
        _copy_index(database, index)
    # The triggers come last, because they call SQL functions that only GDAL defines.
    for kind, _, table, sql in schema:
        if kind == "trigger" and table == name:
            database.execute(sql)


def _copy_index(database: sqlite3.Connection, index: str) -> None:
    try:  # Copying the R-tree's shadow tables is many times faster than rebuilding it.
        database.execute(f"DELETE FROM main.{_quoted(f'{index}_node')}")  # nosec B608
        tables_of_index = [f"{index}_{part}" for part in ("node", "parent", "rowid")]
    except sqlite3.OperationalError:  # They are read-only in SQLite's defensive mode.
        tables_of_index = [index]
    for table in tables_of_index:
        _copy_rows(database, table)


def _copy_rows(database: sqlite3.Connection, table: str) -> None:
    quoted = _quoted(table)
    database.execute(f"INSERT INTO main.{quoted} SELECT * FROM source.{quoted}")  # nosec B608
