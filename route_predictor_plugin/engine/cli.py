"""The `route-predictor` command. It calls the `Study` method of a verb, and prints the answer."""

import atexit
import errno
import gc
import inspect
import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import verbs
from ..paths import full_path
from ..verbs import Verb
from . import printing
from .arguments import make_parser, option_of
from .core.answers import Place
from .core.errors import OUT_OF_MEMORY, InputError, OutputExistsError
from .core.progress import Progress
from .core.serialising import to_plain
from .study import Study

_OBJECTS_PER_COLLECTION = 50_000
#: The errors from writing to a pipe that its reader, such as `head`, closed. Windows gives EINVAL.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)


class ProgressBars:
    """One bar on stderr for each stage, where stderr is a terminal."""

    def __init__(self) -> None:
        shape = "{desc} {percentage:3.0f}%|{bar}|"
        self._bar = tqdm(total=1.0, bar_format=shape, disable=None, leave=False, delay=0.2)

    def __call__(self, stage: str, fraction: float) -> None:
        self._bar.set_description_str(stage, refresh=False)
        self._bar.miniters = 0
        self._bar.update(fraction - self._bar.n)

    def close(self) -> None:
        self._bar.close()


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit with 0; with 2 and one sentence for bad input; with 130 when interrupted."""
    is_own_process = arguments is None
    if is_own_process:
        _collect_garbage_rarely()
        _redirect_in_utf8()
    try:
        given = make_parser().parse_args(arguments)
        with closing(ProgressBars()) as progress:
            text = _run(given.verb, given, progress)
    except OutputExistsError as error:
        print(f"{error.cause}; add --overwrite to replace it.", file=sys.stderr)
        return 2
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except MemoryError:
        print(OUT_OF_MEMORY, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return _print(text)


def _collect_garbage_rarely() -> None:
    """Run the garbage collector rarely: the libraries' many objects live to the end anyway."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _redirect_in_utf8() -> None:
    """Windows would write a file or a pipe in its code page, which may lack the ² of BR²."""
    encoding = None if "PYTHONIOENCODING" in os.environ else "utf-8"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _print(text: str) -> int:
    try:
        print(text, flush=True)
    except OSError as error:
        # Python flushes once more as it exits, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno not in _CLOSED_PIPE:
            print(f"The answer could not be printed ({error.strerror}).", file=sys.stderr)
            return 2
    return 0


def _run(verb: Verb, given: Namespace, progress: Progress) -> str:
    _check_outputs(verb, given)
    study = Study(given.study) if verb.study == "opens" else None
    method = getattr(study or Study, verb.name)
    arguments = {each.name: getattr(given, each.name) for each in verb.inputs}
    arguments = {name: value for name, value in arguments.items() if value is not None}
    if verb is verbs.PREDICT and study and given.test_trip is not None:
        method, arguments = study.predict_trip, _for_test_trip(given.test_trip, arguments)
    else:
        _require_places(verb, arguments)
    warnings: list[str] = []
    for each in verb.inputs:
        if each.kind == "roads" and study and each.name in arguments:
            arguments[each.name] = _find_roads(study, arguments[each.name], warnings)
    if verb.study == "makes":
        arguments |= {"folder": given.output, "overwrite": given.overwrite}
    if verb is verbs.SAMPLE:
        arguments["folder"] = given.folder
    if verb is verbs.GET_ROADS:
        request = Study.roads_request(**arguments, progress=progress)
        print(request.notice, file=sys.stderr)
        arguments = {"box": request.box, "server": request.server, "mode": given.mode}
    for file in verb.files:
        if (path := getattr(given, file.name)) is not None:
            arguments |= {file.name: path, "overwrite": given.overwrite}
    if verb is verbs.EVALUATE and study and given.output is not None:
        study.report(given.output, overwrite=given.overwrite)
    if "progress" in inspect.signature(method).parameters:
        arguments["progress"] = progress
    answer = _call_and_write(method, arguments, verb, given)
    for warning in warnings:
        print(warning, file=sys.stderr)
    if getattr(given, "json", False):
        return json.dumps(to_plain(answer))
    return printing.describe(verb, answer, given)


def _check_outputs(verb: Verb, given: Namespace) -> None:
    names = {"output", *(each.name for each in verb.outputs), *(each.name for each in verb.files)}
    files = [Path(file) for name in names if (file := getattr(given, name, None)) is not None]
    if getattr(given, "overwrite", False) and not files:
        raise InputError(
            "--overwrite has nothing to replace; name a file with -o, or leave it out."
        )
    # Only a GeoPackage holds several layers.
    single = [full_path(file).resolve() for file in files if file.suffix.lower() != ".gpkg"]
    if len(set(single)) < len(single):
        raise InputError("Two outputs name the same file; give each its own, or use a .gpkg.")


def _require_places(verb: Verb, arguments: dict[str, Any]) -> None:
    """Check for a missing place. The parser cannot, since --test-trip needs no places."""
    for each in verb.inputs:
        if each.is_required and each.name not in arguments:
            raise InputError(f"No {each.name} is given; add {option_of(each)}=LON,LAT.")


def _for_test_trip(trip: str, arguments: dict[str, Any]) -> dict[str, Any]:
    for each in verbs.PREDICT.inputs:
        if each.name in arguments and each is not verbs.MODELS:
            raise InputError(
                "--test-trip predicts the trip as it was driven, with its own places, departure"
                f" and driver, and every road open; leave out either it or {option_of(each)}."
            )
    return arguments | {"trip": trip}


def _find_roads(study: Study, shapes: list[Place | Path], warnings: list[str]) -> list[int]:
    found = [study.find_roads(each if isinstance(each, Path) else [[each]]) for each in shapes]
    warnings += [each.description for each in found if each.missed]
    return [road for each in found for road in each.roads]


def _call_and_write(
    method: Callable[..., Any], arguments: dict[str, Any], verb: Verb, given: Namespace
) -> Any:
    """Call the method, and write its layers. Each output is checked before the work starts."""
    wanted = [each for each in verb.outputs if getattr(given, each.name) is not None]
    if not wanted:
        return method(**arguments)
    from .layers.answers import AnswerFiles

    from_answer = []
    for each in wanted:
        if each.lacks_input(arguments):
            options = " or ".join(map(option_of, each.needs_any))
            raise InputError(
                f"The layer '{each.layer.title}' would be empty; add {options}, or leave it out."
            )
        file = getattr(given, each.name)
        arguments = arguments | each.switches
        if each.layer.rows is None:
            arguments |= {"output": file, "overwrite": given.overwrite}
        else:
            from_answer.append((each.layer, file))
    files = AnswerFiles(*from_answer, overwrite=given.overwrite)
    return files.write(method(**arguments))
