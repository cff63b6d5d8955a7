"""A small town in which each input of each verb makes a difference, and ways to call the verbs.

A call's outcome is a digest of the study or the file that it made, or "refused".
"""

import hashlib
import itertools
import shutil
import zipfile
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.verbs import VERBS
from tests.engine.analysis.gps_closures.closed_town import ClosedTown
from tests.engine.matching.towns import CENTRE, gps_table, grid_streets
from tests.engine.overpass_server import download_cases
from tests.engine.scenario_options import scenario_cases
from tests.engine.table_options import (
    matrix_cases,
    pairs_cases,
    routes_cases,
    write_pairs,
    write_routes,
)

REFUSED = "refused"
CLOSURE_VERBS = ("find_closures", "diversion")
SHIFTED_DATUM = "+proj=longlat +ellps=WGS84 +towgs84=6,6,0 +type=crs"
#: The verb and the name of every input.
INPUTS = [(verb.name, each.name) for verb in VERBS.values() for each in verb.inputs]
#: No other scheduler or device works on every machine, and imported routes may use any road.
MAY_BE_REFUSED = {(verb, name) for verb, name in INPUTS if name in ("scheduler", "device")}
MAY_BE_REFUSED.add(("import_routes", "access"))


def degrees(xy):
    return to_degrees(CENTRE, np.array(xy, float).reshape(-1, 2)).round(7)


def place(x, y):
    return tuple(degrees([(x, y)])[0].tolist())


def layer(shapes, **fields):
    return gpd.GeoDataFrame(fields, geometry=shapely.transform(shapes, degrees), crs=4326)


def write_roads(folder):
    streets = [*grid_streets(5, 200), [(100, 1003), (100, 1200)]]  # The last one dangles.
    number = np.arange(len(streets))
    roads = layer(
        [shapely.LineString(each) for each in streets],
        id=number.astype(str),
        mirrored_id=(number ^ 1).astype(str),
        highway="residential",
        grade=np.where(number % 2, "primary", "tertiary"),
        oneway=np.where(number == len(streets) - 1, "yes", "no"),
        open_both="no",
        fr_spd_lim=30,
        is_public=np.where(number == len(streets) - 1, "no", "yes"),
        toll=number % 3,
    )
    roads.to_file(folder / "roads.gpkg")
    roads[:-1].to_file(folder / "fewer.gpkg")
    roads.assign(highway="café").to_csv(folder / "cp1252.csv", index=False, encoding="cp1252")
    bridge = layer([shapely.LineString([(-50, 100), (50, 100)])], id=["bridge"])
    pd.concat([roads, bridge]).to_file(folder / "bridged.gpkg")
    roads.to_file(folder / "two.gpkg", layer="all")
    roads[:-1].to_file(folder / "two.gpkg", layer="fewer")
    layer([shapely.box(-50, -50, 1050, 900)]).to_file(folder / "area.gpkg")
    return {frozenset(each): road for road, each in enumerate(streets)}


def walks(trips, seed):
    """Each goes from the south-west to the north-east, by junctions 200 m apart."""
    rng = np.random.default_rng(seed)
    steps = [(200, 0)] * 4 + [(0, 200)] * 4
    return [np.cumsum([(0, 0), *rng.permutation(steps)], axis=0) for _ in range(trips)]


def write_gps(folder, trips, seed):
    folder.mkdir()
    fixes = gps_table(walks(trips, seed), f"t{seed}-", f"2024-05-0{seed} 00:00", step_s=10)
    number = pd.factorize(fixes["trip"])[0]
    time = fixes["time"]
    fixes = fixes.assign(
        leg="leg " + fixes["trip"],
        owner="firm " + fixes["driver"],
        logged=time + pd.Timedelta(hours=1),
        clock=time.dt.strftime("%H:%M:%S"),
        monday=time.dt.strftime("%Y-%m-%d"),
        next_year=time.dt.strftime("2025-%m-%d"),
        slashed=time.dt.strftime("%d/%m/%Y %H:%M:%S"),
        unix=(time - pd.Timestamp(0)).dt.total_seconds().astype(int),
        dawdled=time.where(number > 0, time[0] + 7 * (time - time[0])),  # One trip is a walk.
        parity=number % 2,
        shifted_a=fixes["longitude"] + 1e-4,
        shifted_b=fixes["latitude"] + 1e-4,
    )
    fixes.to_csv(folder / "gps.csv", index=False)
    plain = fixes[["trip", "driver", "time", "longitude", "latitude"]]
    plain[number > 0].to_csv(folder / "fewer.csv", index=False)
    accented = plain.assign(driver=np.where(number % 2, "Z", "Z\xa0"))  # "Zá" in cp437.
    accented.to_csv(folder / "cp1252.csv", index=False, encoding="cp1252")
    plain.to_csv(folder / "no header.csv", index=False, header=False)
    with pd.ExcelWriter(folder / "two.xlsx") as book:
        plain[number < 5].to_excel(book, sheet_name="all", index=False)
        plain[number < 4].to_excel(book, sheet_name="fewer", index=False)
    (folder / "files" / "van").mkdir(parents=True)
    for trip in range(3):
        file = folder / "files" / "van" / f"{trip}.csv"
        plain[number == trip].drop(columns="driver").to_csv(file, index=False)
    lines = [shapely.LineString(each) for each in walks(5, seed)]
    starts = pd.date_range(f"2024-04-0{seed}", periods=5, freq="h")
    layer(lines, trip=[f"line{seed}-{n}" for n in range(5)], time=starts).to_file(
        folder / "lines.gpkg"
    )


def gps_cases(folder):
    """For each input: its other value, and what both calls need for that to matter."""
    return {
        "gps": (folder / "fewer.csv", {}),
        "trip": ("leg", {}),
        "driver": ("owner", {}),
        "time": ("logged", {}),
        "date": ("next_year", {"time": "clock", "date": "monday"}),
        "status": ("parity=1", {}),
        "x": ("shifted_a", {}),
        "y": ("shifted_b", {}),
        "gps_layer": ("fewer", {"gps": folder / "two.xlsx", "gps_layer": "all"}),
        "encoding": ("cp437", {"gps": folder / "cp1252.csv", "encoding": "cp1252"}),
        "columns": (
            "trip,other,time,lon,lat",
            {"gps": folder / "no header.csv", "columns": "trip,driver,time,lon,lat"},
        ),
        "gps_crs": (SHIFTED_DATUM, {}),
        "date_order": ("month-first", {"time": "slashed", "date_order": "day-first"}),
        "time_zone": ("Asia/Tokyo", {"time": "unix"}),
        "gps_shift": ("6,-6", {}),
        "other_modes": ("keep", {"time": "dawdled"}),
        "interval_s": (30, {"gps": folder / "lines.gpkg"}),
        "driver_from": ("file", {"gps": folder / "files"}),
    }


class Town:
    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()
        self._outcomes = {}
        road_of = write_roads(folder)
        write_gps(folder / "first", 45, seed=3)
        write_gps(folder / "more", 6, seed=8)
        routes = pd.DataFrame(
            {
                "roads": [
                    " ".join(str(road_of[frozenset(pair)]) for pair in itertools.pairwise(points))
                    for points in (list(map(tuple, each.tolist())) for each in walks(12, 0))
                ],
                "driver": list("abc") * 4,
            }
        )
        routes.to_csv(folder / "routes.csv", index=False)
        routes[1:].to_csv(folder / "fewer routes.csv", index=False)
        write_routes(folder, routes)
        self.matched = Study.match(
            folder / "roads.gpkg", folder / "first/gps.csv", folder / "study"
        )
        self.roads_only = Study.import_roads(folder / "roads.gpkg", folder / "roads only")
        self.trained = Study(shutil.copytree(self.matched.folder, folder / "trained"))
        self.trained.train(models=["choice", "br2"])
        self._write_questions()
        self._downloads = download_cases(folder / "downloads")

    def _write_questions(self):
        folder = self.folder
        for name, count in (("pairs", 10), ("more pairs", 20)):
            (folder / f"{name}.csv").write_text(f"origin,destination,count\na,b,{count}\n")
        for name, x in (("zones", 700), ("other zones", 500)):
            points = [shapely.Point(100, 0), shapely.Point(x, 800)]
            layer(points, zone=["a", "b"]).to_file(folder / f"{name}.gpkg")
        write_pairs(folder, [place(100, 0), place(700, 800), place(500, 800)])
        [route] = self.trained.predict(place(100, 0), place(700, 800), models=["choice"]).routes
        middle = shapely.LineString(route.line).interpolate(0.45, normalized=True)
        layer([shapely.Point(800, 100), shapely.Point(0, 500)]).to_file(folder / "stops.gpkg")
        gpd.GeoDataFrame(geometry=[middle], crs=4326).to_file(folder / "street.gpkg")

    def case(self, verb, name):
        """The arguments of two calls that differ only in this input."""
        usual, cases = self._cases(verb)
        value, needed = cases[name]
        return usual | needed, usual | needed | {name: value}

    @cached_property
    def closed(self):
        return ClosedTown(self.folder)

    def _cases(self, verb):
        if verb in CLOSURE_VERBS:
            return self.closed.cases(verb)
        folder = self.folder
        roads = {
            "roads": (folder / "fewer.gpkg", {}),
            "mode": ("foot", {}),
            "road_id": ("mirrored_id", {}),
            "road_class": ("grade", {}),
            "direction": ("open_both", {}),
            "layout": ("here", {}),
            "direction_values": ("yes=backward", {}),
            "access": ("is_public", {}),
            "road_name": ("grade", {}),
            "speed_limit": ("toll", {}),
            "junctions": ("crossings", {"roads": folder / "bridged.gpkg"}),
            "attributes": (["toll"], {}),
            "roads_layer": ("fewer", {"roads": folder / "two.gpkg", "roads_layer": "all"}),
            "roads_encoding": (
                "cp1251",
                {"roads": folder / "cp1252.csv", "roads_encoding": "cp1252"},
            ),
            "roads_crs": (SHIFTED_DATUM, {}),
            "area": (folder / "area.gpkg", {}),
            "join_m": (10, {}),
            "split": ("driver", {}),
            "seed": (1, {}),
        }
        asking = {
            "origin": (place(300, 0), {}),
            "destination": (place(500, 800), {}),
            "via": (folder / "stops.gpkg", {}),
            "at": ("08:30", {}),
            "driver": ("cab1", {}),
            "models": (["br2"], {}),
            "closed": (folder / "street.gpkg", {}),
            "scenario": (folder / "street.gpkg", {}),
            "through": (folder / "street.gpkg", {}),
            "pairs": (folder / "more pairs.csv", {}),
            "zones": (folder / "other zones.gpkg", {}),
        }
        pairs = {"pairs": folder / "pairs.csv", "zones": folder / "zones.gpkg"}
        matching = {"anonymise_m": (100, {}), "scheduler": ("no-such-protocol://", {})}
        training = {
            "models": (["br2"], {}),
            "device": ("mps", {"device": "cpu"}),
            "effort": (3, {}),
            "seed": (1, {}),
        }
        return {
            "sample": (
                {"scale": 0.1},
                {"scale": (0.11, {}), "seed": (1, {}), "closure_hours": (48, {})},
            ),
            "get_roads": self._downloads,
            "match": (
                {"roads": folder / "roads.gpkg", "gps": folder / "more/gps.csv"},
                roads | gps_cases(folder / "more") | matching,
            ),
            "import_routes": (
                {"roads": folder / "roads.gpkg", "routes": folder / "routes.csv"},
                roads | {"routes": (folder / "fewer routes.csv", {})} | routes_cases(folder),
            ),
            "inspect": (
                {"roads": folder / "roads.gpkg", "gps": folder / "more/gps.csv"},
                roads | gps_cases(folder / "more"),
            ),
            "import_roads": ({"roads": folder / "roads.gpkg"}, roads),
            "add": (
                {"gps": folder / "more/gps.csv"},
                roads | gps_cases(folder / "more") | matching,
            ),
            "train": ({"models": ["neuromlr"], "effort": 0.01}, training),
            "predict": ({"origin": place(100, 0), "destination": place(700, 800)}, asking),
            "predict_pairs": (pairs, asking | pairs_cases(folder)),
            "flows": (pairs, asking | pairs_cases(folder)),
            "scenario": (
                {"changes": folder / "street.gpkg"},
                scenario_cases(folder, pairs, asking),
            ),
            "traffic": ({}, {"period": ("7-10", {}), "compare": ("7-10", {})}),
            "road_trips": (
                {"place": place(300, 0)},
                {"place": (place(500, 800), {}), "period": ("7-10", {}), "towards": ("west", {})},
            ),
            "junction_turns": (
                {"place": place(200, 0)},
                {"place": (place(400, 400), {}), "period": ("7-10", {}), "radius_m": (250, {})},
            ),
            "export": ({"name": "roads"}, {"name": ("costs", {}), "period": ("7-10", {})}),
            "matrix": ({"zones": folder / "zones.gpkg"}, asking | matrix_cases(folder)),
            "catchment": (
                {"origin": place(100, 0), "minutes": "1"},
                asking | {"minutes": ("0.5,1", {}), "direction": ("to", {})},
            ),
            "export_gmns": ({}, {"period": ("7-10", {})}),
        }[verb]

    def outcome(self, call, verb, arguments):
        """`call(verb, arguments, study, output)` returns whether the verb accepted them."""
        key = call.__name__, verb, repr(sorted(arguments.items()))
        if key not in self._outcomes:
            self._outcomes[key] = self._run(call, VERBS[verb], arguments)
        return self._outcomes[key]

    def _run(self, call, verb, arguments):
        output = self.folder / f"output {next(self._numbers)}"
        study = (self.closed.study if verb.name in CLOSURE_VERBS else self.trained).folder
        if verb.outputs:
            output = output.with_suffix(".csv")
        elif verb.name == "get_roads":
            output = output.with_suffix(".osm")
        elif verb.name == "export_gmns":
            output = output.with_suffix(".zip")
        elif verb.study == "opens":
            # Only a study's first GPS can set the split.
            base = self.roads_only if verb.name == "add" else self.matched
            study = shutil.copytree(base.folder, output)
        if not call(verb, arguments, study, output):
            return REFUSED
        return hashlib.sha256(_made(verb, output)).hexdigest()


def _made(verb, output):
    """What a verb computed. A study's settings are left out, as they change even if ignored."""
    if verb.name in (
        "flows",
        "scenario",
    ):  # The last digits of a sum depend on the order of its terms.
        return pd.read_csv(output).round(4).to_csv().encode()
    if verb.name == "export_gmns":  # A zip also holds the time at which it was written.
        with zipfile.ZipFile(output) as archive:
            return archive.read("link.csv")
    if verb.outputs or verb.files:
        return output.read_bytes()
    if verb.study == "none":
        roads, gps = (gpd.read_file(output / f"{name}.gpkg") for name in ("roads", "gps"))
        return f"{roads.to_csv()}{len(gps)}".encode()
    contents = Study(output).contents
    if verb.name == "train":
        parts = sorted(contents.parts.items())
        return repr([part.checksums for name, part in parts if "model" in name]).encode()
    network, routes = contents.network, contents.matched
    shapes = network.centre, network.shapes.values.tolist(), routes.roads.values.tolist()
    tables = (table.to_csv() for table in (network.table, network.labels, routes.table))
    return f"{shapes}{''.join(tables)}".encode()


def write_findings(findings, output):
    output.write_text(repr([(each["item"], each["value"]) for each in findings]), encoding="utf-8")


def in_python(verb, arguments, study, output):
    try:
        opened = Study(study)
        arguments = {
            name: opened.find_roads(value).roads if name in ("closed", "through") else value
            for name, value in arguments.items()
        }
        if verb.name == "predict":
            opened.export_routes(opened.predict(**arguments), output)
        elif verb.name == "inspect":
            write_findings(map(vars, Study.inspect(**arguments).findings), output)
        elif verb.outputs or verb.files:
            getattr(opened, verb.name)(**arguments, output=output)
        elif verb.study == "opens":
            getattr(opened, verb.name)(**arguments)
        else:
            getattr(Study, verb.name)(**arguments, folder=Path(output))
    except InputError:
        return False
    return True
