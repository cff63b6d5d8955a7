import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.matching import cluster


@pytest.fixture
def local():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local:
        yield local


def test_a_cluster_that_loses_a_worker_gives_the_same_study(
    local, sample_files, matched_study, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "CHUNK_FIXES", 1000)
    monkeypatch.setattr(cluster, "_POLL_S", 0.01)
    workers = [psutil.Process(worker.pid) for worker in local.workers.values()]

    def kill_one_midway(stage, fraction):
        if stage == "Matching" and fraction > 0.1 and len(workers) == 2:
            workers.pop().kill()

    address = local.scheduler_address
    files = sample_files["roads"], sample_files["gps"], tmp_path / "study"
    study = Study.match(*files, scheduler=address, progress=kill_one_midway)

    assert len(workers) == 1
    ours, theirs = matched_study.contents.matched, study.contents.matched
    np.testing.assert_array_equal(ours.roads.values, theirs.roads.values)
    np.testing.assert_array_equal(ours.entered_s, theirs.entered_s)
    pd.testing.assert_frame_equal(ours.table, theirs.table)
    with Client(local, set_as_default=False) as client:
        plugins = client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])
    assert not any(name.startswith("route-predictor") for name in plugins)


def test_a_cluster_with_no_workers_or_no_scheduler_is_named(sample_files, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_NO_WORKERS_S", 0.1)
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.5)
    files = sample_files["roads"], sample_files["gps"], tmp_path / "study"
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        address = empty.scheduler_address
        with pytest.raises(InputError, match="has no workers"):
            Study.match(*files, scheduler=address)
    with pytest.raises(InputError, match=f"cluster at {address} cannot be used"):
        Study.match(*files, scheduler=address)
    assert not (tmp_path / "study").exists()
