"""A study on disk: parts that never change, and a manifest that is replaced in one step."""

import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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

FORMAT = 1
MANIFEST = "study.json"
_PART_FOLDER = re.compile(r"[a-z0-9-]+\.[0-9a-f]{12}")
_FILE = re.compile(r"[\w-]+\.(parquet|safetensors)")


class Part:
    """One step's result: facts, arrays and tables, with the versions of its inputs."""

    def __init__(self, study: Path, entry: Mapping[str, Any]) -> None:
        self.study = study
        self.version: str = entry["version"]
        self.inputs: list[str] = list(entry["inputs"])
        self.facts: dict[str, Any] = dict(entry["facts"])
        self.checksums: dict[str, int] = dict(entry["checksums"])
        if not _PART_FOLDER.fullmatch(self.version) or not all(
            map(_FILE.fullmatch, self.checksums)
        ):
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
        with suppress(FileNotFoundError):
            content = (self.folder / file).read_bytes()
            if zlib.crc32(content) == self.checksums.get(file):
                return content
        if self.version not in {part.version for part in read_parts(self.study).values()}:
            raise StudyError(f"The study {self.study} changed while it was read; try again.")
        raise damaged(self.study, f"parts/{self.version}/{file}")

    def _write(self, file: str, content: bytes) -> None:
        _write_to_disk(self.folder / file, content)
        self.checksums[file] = zlib.crc32(content)


def read_parts(study: Path) -> dict[str, Part]:
    """The parts that make up the study now, by name."""
    if not (study / MANIFEST).is_file():
        raise StudyError(f"There is no study in {study}; match GPS or import routes to make one.")
    try:
        manifest = json.loads((study / MANIFEST).read_bytes())
        is_newer = manifest["format"] > FORMAT
        parts = [] if is_newer else [Part(study, entry) for entry in manifest["parts"]]
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(study, MANIFEST) from error
    if is_newer:
        raise StudyError(f"The study {study} is from a newer Route Predictor; update to open it.")
    return {part.name: part for part in parts}


def check_replaceable(study: Path, *, overwrite: bool) -> None:
    if (study / MANIFEST).exists() and not overwrite:
        raise OutputExistsError(f"{study} already holds a study")


class Writer:
    """The one process that may change a study. Get it from `writing`."""

    def __init__(self, study: Path) -> None:
        self.study = study
        self.parts = read_parts(study) if (study / MANIFEST).exists() else {}

    def draft(self, name: str, *inputs: Part) -> Part:
        """A new, empty part. Nobody sees it until it is committed."""
        version = f"{name}.{secrets.token_hex(6)}"
        versions = [part.version for part in inputs]
        part = Part(
            self.study, {"version": version, "inputs": versions, "facts": {}, "checksums": {}}
        )
        part.folder.mkdir(parents=True)
        return part

    def commit(self, *drafts: Part) -> None:
        """Put all the drafts in place at once, and drop every part whose inputs they replace."""
        parts = self.parts | {draft.name: draft for draft in drafts}
        while stale := _stale(parts):
            parts = {name: part for name, part in parts.items() if name not in stale}
        manifest = {"format": FORMAT, "parts": [part.entry for part in parts.values()]}
        _write_to_disk(self._next_manifest, json.dumps(manifest, indent=1).encode())
        self._next_manifest.replace(self.study / MANIFEST)
        self.parts = parts

    def tidy(self) -> None:
        """Remove replaced parts, and whatever a job that failed or was killed left behind."""
        self._next_manifest.unlink(missing_ok=True)
        # The manifest on disk decides, in case the job was stopped in the middle of a commit.
        current = {part.version for part in Writer(self.study).parts.values()}
        for folder in (self.study / "parts").glob("*"):
            if _PART_FOLDER.fullmatch(folder.name) and folder.name not in current:
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            (self.study / "parts").rmdir()

    @property
    def _next_manifest(self) -> Path:
        return self.study / f"{MANIFEST}.next"


@contextmanager
def writing(study: Path) -> Iterator[Writer]:
    """Lock a study, or a folder for a new one, against other writers."""
    is_new = not study.exists()
    lock = study / "study.lock"
    try:
        study.mkdir(parents=True, exist_ok=True)
        with FileLock(lock, timeout=0):
            writer = Writer(study)
            try:
                writer.tidy()
                yield writer
            finally:
                writer.tidy()
                if is_new and not (study / MANIFEST).exists():
                    with suppress(OSError):
                        lock.unlink()
                        study.rmdir()
    except Timeout as error:
        raise StudyError(f"Another job is writing to {study}; wait for it or cancel it.") from error
    except OSError as error:
        raise StudyError(
            f"The study {study} could not be written ({error}); free some disk space or choose"
            " another folder."
        ) from error


def _stale(parts: Mapping[str, Part]) -> set[str]:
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
