"""Serves `Study`'s verbs to the plugin, as JSON lines.

A request is `{"verb": ..., "arguments": {...}}`, where `study` names the folder for the verbs of
an open study. It gets any number of `{"stage": ..., "fraction": ...}`, then either
`{"result": ...}` or `{"error": ..., "kind": ...}`.
"""

import gc
import inspect
import time
import traceback
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import pandas as pd

from .core.answers import PredictedRoute, Prediction, Reference
from .core.errors import InputError
from .core.progress import Progress
from .study import Study

_STUDY_VERBS = frozenset(
    {"add", "train", "evaluate", "report", "summary", "warm", "export"}
    | {"start", "predict", "predict_trip", "find_roads", "predict_pairs", "flows"}
)
_PROGRESS_INTERVAL_S = 0.1


def serve(requests: Iterable[bytes], replies: BinaryIO) -> None:
    """Answer each request in turn."""

    def send(message: dict[str, Any]) -> None:
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS | orjson.OPT_APPEND_NEWLINE
        replies.write(orjson.dumps(message, default=_plain, option=options))
        replies.flush()

    for line in requests:
        try:
            request = orjson.loads(line)
            send({"result": _call(request["verb"], request["arguments"], _reporter(send))})
        except InputError as error:
            send({"error": str(error), "kind": type(error).__name__})
        except Exception as error:
            traceback.print_exc()
            send({"error": f"{type(error).__name__}: {error}", "kind": "Bug"})


def _call(verb: str, arguments: dict[str, Any], progress: Progress) -> Any:
    if verb in _STUDY_VERBS:
        function = getattr(_open(arguments.pop("study")), verb)
    else:
        function = _OTHER_VERBS[verb]
    if "progress" in inspect.signature(function).parameters:
        arguments["progress"] = progress
    result = function(**arguments)
    if verb == "warm":
        _spare_from_collection()
    return result.summary() if isinstance(result, Study) else result


def _spare_from_collection() -> None:
    """A full collection over torch's objects would hold up a click for 200 ms."""
    if gc.get_freeze_count():  # What was spared before may be garbage by now.
        gc.unfreeze()
        gc.collect()
    gc.freeze()


@lru_cache(maxsize=1)
def _open(folder: str) -> Study:
    """Keep the last study, with its models loaded. It notices by itself when its folder changes."""
    return Study(folder)


def _reporter(send: Callable[[dict[str, Any]], None]) -> Progress:
    last_stage, last_s = "", 0.0

    def report(stage: str, fraction: float) -> None:
        nonlocal last_stage, last_s
        if stage != last_stage or time.monotonic() - last_s >= _PROGRESS_INTERVAL_S:
            last_stage, last_s = stage, time.monotonic()
            send({"stage": stage, "fraction": fraction})

    return report


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    # Bulk data moves as files.
    return None if isinstance(value, pd.DataFrame) else value.tolist()


def _device() -> Any:
    from .models.devices import describe_device

    return describe_device()


def _export_routes(predictions: list[dict[str, Any]], output: str, overwrite: bool = False) -> None:
    Study.export_routes([_prediction(each) for each in predictions], output, overwrite=overwrite)


def _prediction(plain: dict[str, Any]) -> Prediction:
    parts: dict[str, Any] = {
        "routes": [PredictedRoute(**route | {"evidence": []}) for route in plain["routes"]],
        "reference": Reference(**plain["reference"]),
        "road_use": [],
        "alternatives": [],
    }
    return Prediction(**plain | parts)


_OTHER_VERBS: dict[str, Callable[..., Any]] = {
    "sample": Study.sample,
    "propose_fields": Study.propose_fields,
    "match": Study.match,
    "import_routes": Study.import_routes,
    "export_routes": _export_routes,
    "device": _device,
}
