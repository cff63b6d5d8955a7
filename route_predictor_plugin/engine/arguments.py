"""The command line's grammar."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from ..settings import LAYERS, GpsSettings, ImportSettings, MatchSettings, TrainSettings, describe
from .core.errors import InputError

_METAVARS = {
    "list": "A,B",
    "road field": "FIELD",
    "gps field": "FIELD",
    "crs": "CRS",
    "text": "TEXT",
}
_POSITIONALS = {
    "study": "a study's folder",
    "folder": "where to write",
    "roads": "a line layer, or an OpenStreetMap extract",
    "gps": "a file or folder of GPS",
    "routes": "a table with a list of road ids for each trip",
    "pairs": "a table of origins and destinations",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see '{self.prog} --help'.")


def make_parser() -> argparse.ArgumentParser:
    description = "Match GPS trips to roads, and predict the routes that drivers really take."
    parser = _Parser(prog="route-predictor", description=description)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, help: str, *positionals: str) -> argparse.ArgumentParser:
        each = commands.add_parser(name, help=help, description=help)
        for positional in positionals:
            each.add_argument(positional, metavar=positional.upper(), help=_POSITIONALS[positional])
        return each

    sample = command("sample", "Write a simulated city to try.", "folder")
    sample.add_argument("--scale", type=float, default=1.0, help="size, as a multiple of the usual")
    sample.add_argument("--seed", type=int, default=0, help="seed of the simulation")

    match = command("match", "Match GPS to roads, and make a study.", "roads", "gps")
    imported = command(
        "import-routes", "Make a study of routes already matched.", "roads", "routes"
    )
    for each, group in ((match, MatchSettings), (imported, ImportSettings)):
        each.add_argument(
            "-o", "--output", required=True, metavar="STUDY", help=_POSITIONALS["study"]
        )
        each.add_argument("--overwrite", action="store_true", help="replace a study that is there")
        _add_settings(each, group)
    match.add_argument("--scheduler", metavar="ADDRESS", help="match on this Dask cluster")
    _add_settings(command("add", "Match more GPS into a study.", "study", "gps"), GpsSettings)
    _add_settings(command("train", "Train and score models.", "study"), TrainSettings)

    evaluate = command("evaluate", "Score every model against the test trips.", "study")
    _add_output(evaluate, "also write a .csv table or an .html report", required=False)
    predict = command("predict", "Predict the routes between two places.", "study")
    _add_query(predict)
    for each in (evaluate, predict):
        each.add_argument("--json", action="store_true", help="print everything, as JSON")

    pairs = command("predict-pairs", "Predict the routes of many pairs.", "study", "pairs")
    flows = command("flows", "Load an origin-destination table onto the roads.", "study", "pairs")
    for each in (pairs, flows):
        each.add_argument("--zones", metavar="FILE", help="the zones that the table names")
        _add_output(each, "the layer to write")
    for each in (predict, pairs):
        each.add_argument("--models", metavar="A,B", help="by default, all that are trained")
    for each in (predict, pairs, flows):
        _add_roads(each, "--close", "close the street at this place, or the roads under this layer")
    _add_roads(flows, "--through", "also give the flows that use this street, or these roads")

    export = command("export", "Write a layer of the study.", "study")
    export.add_argument(
        "layer", choices=LAYERS, help="; ".join(f"{k}: {v}" for k, v in LAYERS.items())
    )
    _add_output(export, "the layer to write")
    return parser


def settings_of(given: argparse.Namespace) -> dict[str, Any]:
    return {setting.name: getattr(given, setting.name) for setting in describe(given.settings)}


def _add_settings(parser: argparse.ArgumentParser, group: type) -> None:
    parser.set_defaults(settings=group)
    for setting in describe(group):
        default = ",".join(setting.default) if setting.kind == "list" else setting.default
        choices = f" One of {', '.join(setting.choices)}." if setting.choices else ""
        parser.add_argument(
            f"--{setting.name.replace('_', '-')}",
            type={"integer": int, "number": float}.get(setting.kind, str),
            metavar=_METAVARS.get(setting.kind, "N" if setting.limits else "NAME"),
            help=setting.help
            + choices
            + ("" if default in (None, "") else f" Default: {default}."),
        )


def _add_query(parser: argparse.ArgumentParser) -> None:
    for flag, name in (("--from", "origin"), ("--to", "destination")):
        parser.add_argument(flag, dest=name, type=_place, metavar="LON,LAT", help=f"the {name}")
    parser.add_argument("--at", metavar="TIME", help="the departure, as 2024-03-18T08:30 or 08:30")
    parser.add_argument("--driver", metavar="ID", help="by default, an average driver")
    parser.add_argument("--test-trip", metavar="ID", help="take all of these from a test trip")
    parser.add_argument("--road-use", metavar="FILE", help="write each road's chance of being used")
    parser.add_argument("--alternatives", metavar="FILE", help="write the really different routes")
    _add_output(parser, "write the routes", required=False)


def _add_output(parser: argparse.ArgumentParser, help: str, *, required: bool = True) -> None:
    parser.add_argument("-o", "--output", required=required, metavar="FILE", help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace what is there")


def _add_roads(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    def shape(text: str) -> tuple[float, float] | Path:
        return Path(text) if Path(text).exists() or "," not in text else _place(text)

    parser.add_argument(
        flag, type=shape, action="append", default=[], metavar="LON,LAT|FILE", help=help
    )


def _place(text: str) -> tuple[float, float]:
    try:
        lon, lat = map(float, text.split(","))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a place such as -8.61,41.15") from error
    return lon, lat
