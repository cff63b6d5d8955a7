"""Runs the benchmarks, prints their tables, and keeps the figures as JSON in the work folder."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from . import (
    accuracy,
    closures,
    few_trips,
    grid,
    handover,
    interfaces,
    matching,
    matching_tracks,
    nearby_trips,
    new_roads,
    planning,
    planning_peers,
    training,
    travel_times,
)
from .cities import REAL, SCALES, Cities
from .matching_peers import PEERS

_ALL_CITIES = ("sample", *REAL, "metropolis")
Part = tuple[Callable[[Cities, str], dict[str, Any]], tuple[str, ...]]


def _parts(peers: Sequence[str] = (), python: str = "", **timing: Any) -> dict[str, Part]:
    """Each part's function, and the cities that it runs on."""

    def on_data(function: Callable[[Path], dict[str, Any]], city: str) -> Part:
        return lambda cities, _: function(cities.data), (city,)

    def plain(cities: Cities, city: str) -> dict[str, Any]:
        return training.against_plain(cities.fixed(city), to_the_end=city == "porto")

    return {
        "matching-speed": on_data(partial(matching.speed, peers=peers), "porto"),
        "matching-accuracy": on_data(partial(matching_tracks.accuracy, peers=peers), "tracks"),
        "matching-thinned": on_data(matching.thinned_porto, "porto"),
        "first-use": (interfaces.first_use, ("sample",)),
        "defaults": (interfaces.defaults, (*REAL, "metropolis")),
        "grid": (grid.against_city, ("porto",)),
        "plain": (plain, REAL),
        "accuracy": (accuracy.fixed_routes, REAL),
        "few-trips": (few_trips.few_trips, REAL),
        "ablations": (accuracy.matched_routes, REAL),
        "nearby-trips": (nearby_trips.nearby_against_expected, REAL),
        "new-roads": (new_roads.new_roads, ("porto",)),
        "planning": (planning.planning, REAL),
        "closures": (closures.closures, ("sample", "san_francisco")),
        "matrix-times": (travel_times.matrix_times, REAL),
        "aequilibrae": (partial(planning_peers.against_aequilibrae, python=python), REAL),
        "handover": (partial(handover.handover, python=python), REAL),
        "interfaces": (partial(interfaces.interfaces, **timing), _ALL_CITIES),
    }


def _show(title: str, figures: dict[str, Any]) -> None:
    nested = {name: each for name, each in figures.items() if isinstance(each, dict)}
    print(f"\n## {title}")
    if nested == figures and not any(map(_has_tables, nested.values())):
        print(pd.DataFrame.from_dict(figures, orient="index").round(4).to_string(na_rep=""))
        return
    for name, value in figures.items():
        if name not in nested:
            print(f"{name}: {round(value, 3) if isinstance(value, float) else value}")
    for name, each in nested.items():
        _show(f"{title}: {name}", each)


def _has_tables(figures: dict[str, Any]) -> bool:
    return any(isinstance(each, dict) for each in figures.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="folder with porto, san_francisco and kubicka")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"), help="for studies")
    parser.add_argument("--cities", nargs="+", choices=(*REAL, *SCALES, "tracks"))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[*PEERS])
    python = "a Python that has AequilibraE; by default, this one"
    parser.add_argument("--aequilibrae", default=sys.executable, metavar="PYTHON", help=python)
    through = interfaces.INTERFACES
    parser.add_argument("--through", nargs="+", choices=through, default=through)
    slow = "a job that takes longer is timed through the first interface only"
    parser.add_argument("--once-above", type=float, default=math.inf, metavar="SECONDS", help=slow)
    picked = "of the interfaces' jobs, time only those with one of these in their name"
    parser.add_argument("--jobs", nargs="+", default=(), metavar="WORDS", help=picked)
    parser.add_argument("--only", nargs="+", choices=_parts())
    given = parser.parse_args()
    cities = Cities(given.data.resolve(), given.work.resolve())
    timing = {"through": given.through, "once_above_s": given.once_above, "words": given.jobs}
    parts = _parts(given.peers, given.aequilibrae, **timing)
    cities.work.mkdir(parents=True, exist_ok=True)
    for name in given.only or parts:
        measure, where = parts[name]
        for city in (each for each in where if each in (given.cities or where)):
            figures = measure(cities, city)
            (cities.work / f"{name} {city}.json").write_text(json.dumps(figures, indent=1))
            _show(f"{name}, {city}", figures)


main()
