import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.errors import OutputExistsError, StudyError
from route_predictor_plugin.engine.storage.folder import creating, read_parts, writing
from route_predictor_plugin.engine.writing import disk
from tests.engine.studies import copy_of


def store(folder, value, job=writing):
    """Two parts, one made from the other."""
    with job(folder) as writer:
        first = writer.draft("first")
        second = writer.draft("second", first)
        for part in (first, second):
            part.save_arrays({"value": np.array([value])})
        writer.commit(first, second)


def values(folder):
    return [int(part.arrays()["value"][0]) for part in read_parts(folder).values()]


def files(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.suffix != ".lock")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Killing at each step needs fork.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_job_killed_at_any_file_operation_leaves_the_old_study_or_the_new(tmp_path):
    outcomes = []
    for survived in itertools.count():
        store(tmp_path, 1)
        if not (child := os.fork()):
            operations = itertools.count()

            def die(event, _, operations=operations, survived=survived):
                if event.startswith(("open", "os.")) and next(operations) == survived:
                    os._exit(9)

            sys.addaudithook(die)
            store(tmp_path, 2)
            os._exit(0)
        was_killed = os.waitpid(child, 0)[1] != 0
        outcomes.append(values(tmp_path))
        if not was_killed:
            break
    assert {tuple(each) for each in outcomes[:-1]} == {(1, 1), (2, 2)}
    assert len(list((tmp_path / "parts").iterdir())) == 2


@pytest.mark.parametrize("writes", range(3))
def test_a_full_disk_leaves_the_study_as_it_was(tmp_path, monkeypatch, writes):
    store(tmp_path, 1)
    before, count = files(tmp_path), itertools.count()

    def fill_up(_):
        if next(count) == writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(StudyError, match="disk is full; free some disk space"):
        store(tmp_path, 2)
    assert (values(tmp_path), files(tmp_path)) == ([1, 1], before)


def test_a_second_writer_is_refused_while_readers_carry_on(matched_study, tmp_path):
    study = copy_of(matched_study, tmp_path)
    command = [
        sys.executable,
        "-c",
        "import sys, route_predictor_plugin.engine.cli as c; sys.exit(c.main())",
    ]
    with writing(study.folder):
        second = subprocess.run([*command, "train", study.folder], capture_output=True, text=True)
        assert study.summary().models == ["shortest"]
    assert (second.returncode, second.stderr[:22]) == (2, "Another job is writing")


def test_a_result_whose_input_was_replaced_is_dropped(tmp_path):
    store(tmp_path, 1)
    with writing(tmp_path) as writer:
        writer.commit(writer.draft("first"))
    assert list(read_parts(tmp_path)) == ["first"]


def test_a_failed_first_job_leaves_no_folder_and_other_files_are_left_alone(tmp_path):
    with pytest.raises(KeyError), writing(tmp_path / "new" / "study") as writer:
        writer.draft("first").facts["missing"]
    assert not (tmp_path / "new").exists()
    (tmp_path / "parts" / "mine").mkdir(parents=True)
    store(tmp_path, 1)
    assert (tmp_path / "parts" / "mine").exists()


@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
def test_a_damaged_file_is_refused_by_name(tmp_path, damage):
    store(tmp_path, 1)
    file = next(tmp_path.glob("parts/second*/*"))
    content = file.read_bytes()
    file.unlink()
    if damage != "delete":
        file.write_bytes(content[:-1] + (b"\x01" if damage == "flip" else b""))
    with pytest.raises(StudyError, match=f"damaged.*{file.parent.name}/{file.name}"):
        values(tmp_path)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{"format": 99, "layout": "unknown"}', "newer Route Predictor"),
        ('{"format": 1, "par', "damaged"),
        ("[]", "damaged"),
        (
            '{"format": 1, "parts": [{"version": "../x", "inputs": [], "facts": {},'
            ' "checksums": {}}]}',
            "damaged",
        ),
    ],
)
def test_a_newer_or_damaged_study_is_neither_opened_nor_changed(tmp_path, manifest, message):
    store(tmp_path, 1)
    (tmp_path / "study.json").write_text(manifest)
    before = files(tmp_path)
    for action in (Study, lambda folder: store(folder, 2)):
        with pytest.raises(StudyError, match=message):
            action(tmp_path)
    assert files(tmp_path) == before


@pytest.mark.parametrize("manifest", [None, '{"format": 1, "par'])
def test_without_a_manifest_only_a_job_that_succeeds_removes_parts(tmp_path, manifest):
    store(tmp_path, 1)
    (tmp_path / "study.json").unlink()
    if manifest:
        (tmp_path / "study.json").write_text(manifest)
    before = files(tmp_path)
    with pytest.raises(StudyError, match=r"damaged \(study.json"):
        store(tmp_path, 2)
    with pytest.raises(OutputExistsError):
        store(tmp_path, 2, partial(creating, overwrite=False))
    with pytest.raises(KeyError), creating(tmp_path, overwrite=True) as writer:
        writer.draft("first").facts["missing"]
    assert files(tmp_path) == before
    store(tmp_path, 2, partial(creating, overwrite=True))
    assert values(tmp_path) == [2, 2]
    assert len(list((tmp_path / "parts").iterdir())) == 2


def test_a_killed_first_job_is_cleared_and_needs_no_overwrite(tmp_path):
    with creating(tmp_path / "running", overwrite=False) as writer:
        writer.draft("fixes").save_arrays({"value": np.array([1])})
        killed = tmp_path / "killed"
        shutil.copytree(writer.study, killed, ignore=shutil.ignore_patterns("*.lock"))
    with pytest.raises(StudyError, match="There is no study"):
        Study(killed)
    with creating(killed, overwrite=False):
        assert not list(killed.glob("parts/*"))
    assert not files(killed)


def deny(monkeypatch, method, times):
    """Make a method of study.json fail as it does on Windows while that file is in use."""
    real, calls = getattr(Path, method), itertools.count()

    def denied(path, *arguments):
        if path.name.startswith("study.json") and next(calls) < times:
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(path, *arguments)

    monkeypatch.setattr(Path, method, denied)


@pytest.mark.parametrize("method", ["replace", "read_bytes"])
def test_a_manifest_that_is_briefly_in_use_is_waited_for(tmp_path, monkeypatch, method):
    store(tmp_path, 1)
    deny(monkeypatch, method, times=2)
    store(tmp_path, 2)
    assert values(tmp_path) == [2, 2]


def test_a_result_is_kept_when_the_manifest_stays_in_use(tmp_path, monkeypatch):
    store(tmp_path, 1)
    monkeypatch.setattr(disk, "RETRY_S", 0.1)
    deny(monkeypatch, "replace", times=1000)
    with pytest.raises(StudyError, match=r"rename study\.json\.next to study\.json"):
        store(tmp_path, 2)
    monkeypatch.undo()
    assert values(tmp_path) == [1, 1]
    (tmp_path / "study.json.next").replace(tmp_path / "study.json")
    assert values(tmp_path) == [2, 2]


def test_a_study_that_lost_its_routes_is_refused(matched_study, tmp_path):
    manifest = copy_of(matched_study, tmp_path).folder / "study.json"
    manifest.write_text(json.dumps({"format": 1, "parts": []}))
    with pytest.raises(StudyError, match="damaged"):
        Study(manifest.parent)


def test_a_study_can_be_moved_and_holds_only_plain_data(trained_study, tmp_path):
    moved = tmp_path / "étude de José"
    shutil.copytree(trained_study.folder, moved)
    assert Study(moved).evaluate() == trained_study.evaluate()
    kinds = {path.suffix for path in moved.rglob("*") if path.is_file()}
    assert kinds <= {".json", ".lock", ".parquet", ".safetensors"}
