"""The command line's grammar, made from the declarations in `verbs.py`."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import verbs
from ..paths import full_path
from ..verbs import Input, Verb
from .core.answers import Place
from .core.errors import InputError

_METAVARS = {
    "text": "TEXT",
    "integer": "N",
    "number": "N",
    "choice": "NAME",
    "list": "A,B",
    "road field": "FIELD",
    "road fields": "A,B",
    "gps field": "FIELD",
    "crs": "CRS",
    "table": "FILE",
    "gps": "FILE",
    "place": "LON,LAT",
    "places": "LON,LAT|FILE",
    "box": "WEST,SOUTH,EAST,NORTH",
    "roads": "LON,LAT|FILE",
    "scenario": "FILE",
    "scenarios": "FILE",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see '{self.prog} --help'.")


class _StoreOnce(argparse.Action):
    """Refuses a repeated option, of which argparse would silently keep the last value."""

    def __call__(
        self, parser: argparse.ArgumentParser, given: argparse.Namespace, value: Any, *_: Any
    ) -> None:
        if getattr(given, self.dest) is not None:
            parser.error(f"{self.option_strings[-1]} is given twice, and takes one value")
        setattr(given, self.dest, value)


def make_parser() -> argparse.ArgumentParser:
    description = "Match GPS trips to roads, and predict the routes that drivers really take."
    parser = _Parser(prog="route-predictor", description=description)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for verb in verbs.VERBS.values():
        summary = verb.help.partition(". ")[0].removesuffix(".")
        command = commands.add_parser(_hyphenated(verb.name), help=summary, description=verb.help)
        command.set_defaults(verb=verb)
        if verb.study == "opens":
            command.add_argument("study", metavar="STUDY", help="A study's folder.")
        for each in verb.inputs:
            _add_input(command, each)
        _add_outputs(command, verb)
    commands.choices["sample"].add_argument("folder", metavar="FOLDER", help="Where to write.")
    commands.choices["predict"].add_argument(
        "--test-trip",
        action=_StoreOnce,
        metavar="ID",
        help="Take the two places, the departure and the driver from this test trip.",
    )
    return parser


def option_of(each: Input) -> str:
    return f"--{_hyphenated(each.option or each.name)}"


def _add_input(command: argparse.ArgumentParser, each: Input) -> None:
    help = each.help
    if each.choices:
        help += f" Choose from {', '.join(each.choices)}."
    # A place is an option even where it is required, as it may begin with a minus sign.
    if each.is_required and each.kind not in ("place", "roads"):
        metavar = (each.option or each.name).upper()
        command.add_argument(each.name, type=_type_of(each), metavar=metavar, help=help)
        return
    if each.default not in (None, ()):
        help += f" Default: {','.join(each.default) if each.kind == 'list' else each.default}."
    command.add_argument(
        option_of(each),
        dest=each.name,
        type=_type_of(each),
        action="append" if each.kind in ("places", "roads", "scenarios") else _StoreOnce,
        metavar=_METAVARS[each.kind],
        help=help,
    )


def _add_outputs(command: argparse.ArgumentParser, verb: Verb) -> None:
    def add(name: str, metavar: str, help: str, *, is_required: bool) -> None:
        flags = ["-o", "--output"] if name == "output" else [f"--{_hyphenated(name)}"]
        command.add_argument(
            *flags, action=_StoreOnce, required=is_required, metavar=metavar, help=help
        )

    is_evaluate = verb is verbs.EVALUATE
    if verb.study == "makes":
        add("output", "STUDY", "The new study's folder.", is_required=True)
    if is_evaluate:
        add("output", "FILE", "Also write a .csv table or an .html report.", is_required=False)
    for each in verb.outputs:
        is_required = each.layer.rows is None and not each.is_optional
        add(each.name, "FILE", each.help, is_required=is_required)
    for file in verb.files:
        add(file.name, "FILE", file.help, is_required=file.is_required)
    if verb.outputs or verb.files or verb.study == "makes" or is_evaluate:
        command.add_argument("--overwrite", action="store_true", help="Replace what is there.")
    if is_evaluate or verb.figures or any(each.layer.rows for each in verb.outputs):
        command.add_argument("--json", action="store_true", help="Print everything, as JSON.")


def _type_of(each: Input) -> Callable[[str], Any]:
    if each.kind in ("places", "roads"):
        return _place_or_file
    types: dict[str, Callable[[str], Any]] = {"integer": int, "number": float, "place": _place}
    return types.get(each.kind, str)


def _place(text: str) -> Place:
    try:
        lon, lat = map(float, text.split(","))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a place such as -8.61,41.15") from error
    return lon, lat


def _place_or_file(text: str) -> Place | Path:
    path = full_path(text)
    return path if "," not in text or path.exists() else _place(text)


def _hyphenated(name: str) -> str:
    return name.replace("_", "-")
