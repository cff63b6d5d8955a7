"""Serves `Study`'s methods to the plugin, as JSON lines.

A request is `{"verb": ..., "arguments": {...}}`, where the argument `study` names the folder of the
study to open, if the method needs one. It gets any number of `{"stage": ..., "fraction": ...}`,
then either `{"result": ...}` or `{"error": ..., "kind": ...}`. A `QuestionError` also has
its `answers`.
"""

import gc
import inspect
import time
import traceback
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, BinaryIO

import orjson

from ..verbs import VERBS
from .core.errors import OUT_OF_MEMORY, InputError, QuestionError
from .core.progress import Progress
from .core.serialising import to_json
from .study import Study

_PROGRESS_INTERVAL_S = 0.1


def serve(requests: Iterable[bytes], replies: BinaryIO) -> None:
    """Answer each request in turn."""

    def send(message: dict[str, Any]) -> None:
        replies.write(to_json(message) + b"\n")
        replies.flush()

    for line in requests:
        try:
            request = orjson.loads(line)
            send({"result": _call(request["verb"], request["arguments"], _reporter(send))})
        except InputError as error:
            answers = error.answers if isinstance(error, QuestionError) else {}
            send({"error": str(error), "kind": type(error).__name__, "answers": answers})
        except MemoryError:
            send({"error": OUT_OF_MEMORY, "kind": "MemoryError"})
        except Exception as error:
            traceback.print_exc()
            send({"error": f"{type(error).__name__}: {error}", "kind": "Bug"})


def _call(verb: str, arguments: dict[str, Any], progress: Progress) -> Any:
    if verb in _SERVER_VERBS:
        function = _SERVER_VERBS[verb]
    elif "study" in arguments:
        function = getattr(_open(arguments.pop("study")), verb)
    else:
        function = getattr(Study, verb)
    if "progress" in inspect.signature(function).parameters:
        arguments["progress"] = progress
    result = function(**arguments)
    return result.summary() if isinstance(result, Study) else result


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


def _warm(study: str) -> None:
    """Load the models, then hide all that is loaded from Python's garbage collector.

    A full collection over torch's objects would hold up a click for 200 ms. `Study.warm` does not
    do this itself, because a library should not change the collector of its caller's process.
    """
    _open(study).warm()
    if gc.get_freeze_count():  # Objects that were frozen earlier may be garbage by now.
        gc.unfreeze()
        gc.collect()
    gc.freeze()


def _device() -> Any:
    from .models.devices import describe_device

    return describe_device()


def _export_rows(of_verb: str, name: str, answer: Any, output: str, overwrite: bool) -> None:
    """Write the output `name` of a verb, from an answer that the verb gave earlier."""
    from .layers.answers import answer_layer, answer_output

    [layer_type] = (each.layer for each in VERBS[of_verb].outputs if each.name == name)
    target = answer_output(layer_type, output, overwrite=overwrite)
    target.write(answer_layer(layer_type, [answer]))


_SERVER_VERBS: dict[str, Callable[..., Any]] = {
    "warm": _warm,
    "device": _device,
    "export_rows": _export_rows,
}
