"""A study on disk: parts that never change, and a manifest that is replaced in one step."""

import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from filelock import FileLock, Timeout

from ..core.arrays import Array
from ..core.errors import OutputExistsError, StudyError
from ..writing.disk import cause_and_remedy, explain_failure, retry_while_in_use

FORMAT = 2
MANIFEST = "study.json"
_NEXT_MANIFEST = "study.json.next"
_LOCK = "study.lock"
#: Present until a new study's first commit. It tells the parts of a killed first job from those of
#: a study that has lost its manifest.
_NEW_MARKER = "study.new"
_PART_FOLDER = re.compile(r"[a-z0-9-]+\.[0-9a-f]{12}")
_FILE = re.compile(r"[\w-]+\.(parquet|safetensors)")


class Part:
    """One step's stored result: JSON facts, arrays and tables, and the versions of its inputs."""

    def __init__(self, study: Path, entry: Mapping[str, Any]) -> None:
        self.study = study
        self.version: str = entry["version"]
        self.inputs: list[str] = list(entry["inputs"])
        self.facts: dict[str, Any] = dict(entry["facts"])
        self.checksums: dict[str, int] = dict(entry["checksums"])
        has_plain_files = all(_FILE.fullmatch(file) for file in self.checksums)
        if not _PART_FOLDER.fullmatch(self.version) or not has_plain_files:
            raise ValueError("A part's files must lie inside the study.")

    @property
    def name(self) -> str:
        return self.version.partition(".")[0]

    @property
    def folder(self) -> Path:
        return self.study / "parts" / self.version

    @property
    def entry(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("version", "inputs", "facts", "checksums")}

    @property
    def tables(self) -> list[str]:
        return [name.removesuffix(".parquet") for name in self.checksums if ".parquet" in name]

    def arrays(self, name: str = "arrays") -> dict[str, Array]:
        return safetensors.numpy.load(self._read(f"{name}.safetensors"))

    def table(self, name: str = "table") -> pd.DataFrame:
        return pq.ParquetFile(pa.BufferReader(self._read(f"{name}.parquet"))).read().to_pandas()

    def save_arrays(self, arrays: Mapping[str, Array], name: str = "arrays") -> None:
        contiguous = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        self._write(f"{name}.safetensors", safetensors.numpy.save(contiguous))

    def save_table(self, table: pd.DataFrame, name: str = "table") -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pandas(table, preserve_index=False), sink, compression="zstd")
        self._write(f"{name}.parquet", sink.getvalue().to_pybytes())

    def _read(self, file: str) -> bytes:
        with _explain_failure(self.study, "read"), suppress(FileNotFoundError):
            content = retry_while_in_use((self.folder / file).read_bytes)
            if zlib.crc32(content) == self.checksums.get(file):
                return content
        # Readers take no lock, so a job may have replaced this part meanwhile.
        if self.version not in {part.version for part in read_parts(self.study).values()}:
            raise StudyError(f"The study {self.study} changed while it was read; try again.")
        raise damaged(self.study, f"parts/{self.version}/{file}")

    def _write(self, file: str, content: bytes) -> None:
        _write_to_disk(self.folder / file, content)
        self.checksums[file] = zlib.crc32(content)


def read_parts(study: Path) -> dict[str, Part]:
    """The parts that make up the study now, by name."""
    with _explain_failure(study, "read"):
        if not (study / MANIFEST).is_file():
            if _has_lost_manifest(study):
                raise damaged(study, MANIFEST)
            raise StudyError(
                f"There is no study in {study}; match GPS or import routes to make one."
            )
        content = retry_while_in_use((study / MANIFEST).read_bytes)
    try:
        manifest = json.loads(content)
        is_newer = manifest["format"] > FORMAT
        parts = [] if is_newer else [Part(study, entry) for entry in manifest["parts"]]
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(study, MANIFEST) from error
    if is_newer:
        raise StudyError(f"The study {study} is from a newer Route Predictor; update to open it.")
    return {part.name: part for part in parts}


def check_replaceable(study: Path, *, overwrite: bool) -> None:
    """Refuse to make a new study where one exists, even a damaged one, without `overwrite`."""
    if overwrite:
        return
    with _explain_failure(study, "read"):
        if (study / MANIFEST).exists():
            raise OutputExistsError(f"{study} already holds a study")
        if _has_lost_manifest(study):
            raise OutputExistsError(f"{study} holds a study whose {MANIFEST} is missing")


class Writer:
    """The one process that may change a study. Get it from `writing` or `creating`."""

    def __init__(self, study: Path, parts: dict[str, Part]) -> None:
        self.study = study
        self.parts = parts
        self._uncommitted: list[Part] = []
        self._keep_for_recovery = False

    def draft(self, name: str, *inputs: Part) -> Part:
        """A new, empty part. Readers do not see it until it is committed."""
        version = f"{name}.{secrets.token_hex(6)}"
        versions = [part.version for part in inputs]
        part = Part(
            self.study, {"version": version, "inputs": versions, "facts": {}, "checksums": {}}
        )
        self._uncommitted.append(part)
        part.folder.mkdir(parents=True)
        return part

    def commit(self, *drafts: Part) -> None:
        """Put all the drafts in place at once, and drop every part whose inputs they replace."""
        parts = self.parts | {draft.name: draft for draft in drafts}
        while stale := _stale(parts):
            parts = {name: part for name, part in parts.items() if name not in stale}
        manifest = {"format": FORMAT, "parts": [part.entry for part in parts.values()]}
        next_manifest = self.study / _NEXT_MANIFEST
        _write_to_disk(next_manifest, json.dumps(manifest, indent=1).encode())
        try:
            retry_while_in_use(lambda: next_manifest.replace(self.study / MANIFEST))
        except PermissionError as error:
            self._keep_for_recovery = True
            raise StudyError(
                f"{self.study / MANIFEST} could not be replaced: {cause_and_remedy(error)}. The"
                f" result is kept until the next job: to use it, rename {_NEXT_MANIFEST} to"
                f" {MANIFEST}."
            ) from error
        self.parts = parts
        self._uncommitted = [draft for draft in self._uncommitted if draft not in drafts]

    def remove_leftovers(self) -> None:
        """Remove replaced parts, and the drafts of jobs that failed or were killed."""
        if self._keep_for_recovery:
            return
        for folder in self._leftovers():
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            (self.study / _NEXT_MANIFEST).unlink(missing_ok=True)
            if (self.study / MANIFEST).exists() or not _part_folders(self.study):
                (self.study / _NEW_MARKER).unlink(missing_ok=True)
            (self.study / "parts").rmdir()

    def _leftovers(self) -> list[Path]:
        """The part folders that are known to belong to no study."""
        if not (self.study / MANIFEST).exists() and (self.study / _NEW_MARKER).exists():
            return _part_folders(self.study)
        try:
            # The manifest on disk decides, in case the job was stopped in the middle of a commit.
            current = {part.version for part in read_parts(self.study).values()}
        except StudyError:  # Any other part may be needed once the manifest is restored.
            return [draft.folder for draft in self._uncommitted]
        return [folder for folder in _part_folders(self.study) if folder.name not in current]


@contextmanager
def writing(study: Path) -> Iterator[Writer]:
    """Lock a study in order to add or replace some of its parts."""
    with _locked(study):
        exists = (study / MANIFEST).exists() or _has_lost_manifest(study)
        with _job(study, read_parts(study) if exists else {}) as writer:
            yield writer


@contextmanager
def creating(study: Path, *, overwrite: bool) -> Iterator[Writer]:
    """Lock a folder for a new study. The first commit replaces any study that is there."""
    with _locked(study):
        check_replaceable(study, overwrite=overwrite)
        with _job(study, {}) as writer:
            yield writer


@contextmanager
def _job(study: Path, parts: dict[str, Part]) -> Iterator[Writer]:
    """Yield a writer, and remove leftovers before and after its work."""
    writer = Writer(study, parts)
    writer.remove_leftovers()
    try:
        if not (study / MANIFEST).exists() and not _has_lost_manifest(study):
            (study / _NEW_MARKER).touch()
        yield writer
    finally:
        writer.remove_leftovers()


@contextmanager
def _locked(study: Path) -> Iterator[None]:
    """Make the folder and hold its lock. If no study results, remove the lock and new folders."""
    with _explain_failure(study, "written"), ExitStack() as cleanup:
        for folder in reversed((study, *study.parents)):
            if not folder.is_dir():
                folder.mkdir(exist_ok=True)
                cleanup.callback(_remove_if_empty, folder)
        # On Windows, filelock would report a read-only folder as a lock that is held.
        (study / _LOCK).touch()
        try:
            cleanup.enter_context(FileLock(study / _LOCK, timeout=0))
        except Timeout as error:
            raise StudyError(
                f"Another job is writing to {study}; wait for it or cancel it."
            ) from error
        try:
            yield
        finally:
            if not (study / MANIFEST).exists():
                with suppress(OSError):  # On Windows this fails, and filelock removes it instead.
                    (study / _LOCK).unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _part_folders(study: Path) -> list[Path]:
    return [each for each in (study / "parts").glob("*") if _PART_FOLDER.fullmatch(each.name)]


def _has_lost_manifest(study: Path) -> bool:
    """For a folder with no manifest: whether its parts were once a study."""
    return bool(_part_folders(study)) and not (study / _NEW_MARKER).exists()


def _explain_failure(study: Path, action: str) -> AbstractContextManager[None]:
    return explain_failure(f"The study {study} could not be {action}", StudyError)


def _stale(parts: Mapping[str, Part]) -> set[str]:
    """The names of the parts that have an input which is no longer among the parts."""
    versions = {part.version for part in parts.values()}
    return {name for name, part in parts.items() if not versions.issuperset(part.inputs)}


def _write_to_disk(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def damaged(study: Path, file: str) -> StudyError:
    return StudyError(
        f"The study {study} is damaged ({file} is missing or altered); restore it from a copy, or"
        " match again into a new folder."
    )
