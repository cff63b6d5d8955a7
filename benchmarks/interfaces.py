"""Times every job through the command line, Python, Processing and the dock, with peak memory.

Each runs in a new process. Python's time leaves out importing `Study`; the others count it all.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from route_predictor_plugin.engine import Study

from .cities import REAL, Cities
from .jobs import EFFORT, Job, asking_jobs, making_jobs, reading_jobs

INTERFACES = ("command", "python", "processing", "dock")
_HERE = Path(__file__).resolve().parent
_IN_PYTHON = [sys.executable, "-P", str(_HERE / "in_python.py")]


class Run(NamedTuple):
    printed: str
    wall_s: float
    peak_gb: float  #: Of the largest process, looked at twenty times a second.


def run(command: Sequence[str], folder: Path, **variables: str) -> Run:
    began_s, peak = time.perf_counter(), 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=folder, env=os.environ | variables, **pipes) as process:
        while process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(each.memory_info().rss for each in family))
            with suppress(subprocess.TimeoutExpired):
                printed, errors = process.communicate(timeout=0.05)
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{errors}")
    return Run(printed, time.perf_counter() - began_s, peak / 1e9)


def interfaces(
    cities: Cities,
    city: str,
    through: Sequence[str] = INTERFACES,
    once_above_s: float = math.inf,
    words: Sequence[str] = (),
) -> dict[str, Any]:
    """A job that takes longer than `once_above_s` runs through the first interface only.

    With `words`, the study is made once, and then only the jobs with one in their name are timed.
    """
    inputs, figures = cities.inputs(city), {}
    seconds: dict[str, dict[str, float]] = defaultdict(dict)
    with TemporaryDirectory(dir=cities.work) as scratch:
        folder = Path(scratch)

        def time_all(jobs: dict[str, Job], interface: str) -> None:
            for name, job in jobs.items():
                for output in folder.glob("out*"):
                    shutil.rmtree(output) if output.is_dir() else output.unlink()
                done = _run_job(job, interface, folder)
                peak_gb = max(done.peak_gb, seconds[name].pop("peak GB", 0))
                seconds[name] |= {interface: done.wall_s, "peak GB": peak_gb}
                took = f"{done.wall_s:.1f} s, {done.peak_gb:.2f} GB"
                print(f"{city}, {interface}, {name}: {took}", file=sys.stderr)

        first, *others = [each for each in through if each != "dock"] or ["command"]

        def is_quick(name: str) -> bool:
            return seconds[name][first] <= once_above_s

        making = making_jobs(inputs)
        time_all(making, first)
        is_made_again = not words and all(map(is_quick, making))
        if is_made_again:
            for interface in others:
                shutil.rmtree(folder / "study")
                time_all(making, interface)
        asking = reading_jobs(inputs) | asking_jobs(Study(folder / "study"), folder)
        if words:
            asking = {name: job for name, job in asking.items() if any(w in name for w in words)}
        time_all(asking, first)
        for interface in others:
            time_all({name: job for name, job in asking.items() if is_quick(name)}, interface)
        figures["seconds"] = dict(seconds)
        if words:
            return figures
        figures["clicks, ms"] = json.loads(run([*_IN_PYTHON, "clicks", ""], folder).printed)
        if "dock" in through:
            given = ["--gps", str(inputs.gps), f"--effort={EFFORT}", *inputs.flags]
            given = ["--roads", str(inputs.roads), *(given if is_made_again else ["--study=study"])]
            dock = run([sys.executable, str(_HERE / "dock.py"), *given], folder)
            figures["dock"] = json.loads(dock.printed)
    return figures


def defaults(cities: Cities, city: str) -> dict[str, float]:
    """Training and scoring the default models from the command line: on a real city's fixed
    routes, or on a simulated city's matched GPS."""
    with TemporaryDirectory(dir=cities.work) as scratch:
        make = cities.fixed if city in REAL else cities.matched
        study = make(city, Path(scratch, "study"))
        done = run(["route-predictor", "train", "study"], Path(scratch))
        models = study.evaluate().models
        figures = {f"{name}, s": models[name].training_s for name in ("choice", "br2", "neuromlr")}
        # The accuracy table need not train them again.
        if city in REAL and not (kept := cities.work / f"{city} fixed").exists():
            study.folder.rename(kept)
    return figures | {"all, trained and scored, s": done.wall_s, "peak GB": done.peak_gb}


def first_use(cities: Cities, city: str) -> dict[str, float]:
    """Seconds from the command line with nothing compiled, and then again."""
    figures = {}
    with TemporaryDirectory(dir=cities.work) as scratch:
        match, _, train = making_jobs(cities.inputs(city)).items()
        for when in ("first", "again"):
            for name, job in (match, train):
                command = ["route-predictor", *job.command]
                done = run(command, Path(scratch), ROUTE_PREDICTOR_CACHE=f"{scratch}/kernels")
                figures[f"{name}, {when}"] = done.wall_s
    return figures


def _run_job(job: Job, interface: str, folder: Path) -> Run:
    if interface == "command":
        return run(["route-predictor", *job.command], folder)
    if interface == "python":
        done = run([*_IN_PYTHON, job.python[0], json.dumps(job.python[1])], folder)
        return done._replace(wall_s=float(done.printed))
    name, parameters = job.processing
    given = (f"--{key}={value}" for key, value in parameters.items())
    return run(["qgis_process", "run", f"routepredictor:{name}", *given], folder)
