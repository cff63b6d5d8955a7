"""The `route-predictor` command. It only wraps `Study`."""

import argparse
import atexit
import gc
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from .arguments import make_parser, settings_of
from .core.answers import PairsResult
from .core.errors import InputError, OutputExistsError
from .study import Study

_OBJECTS_PER_COLLECTION = 50_000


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
    if arguments is None:  # The process is ours.
        _collect_less()
    try:
        given = make_parser().parse_args(arguments)
        with closing(ProgressBars()) as given.progress:
            printed = _COMMANDS[given.command](given)
    except OutputExistsError as error:
        print(f"{error.cause}; add --overwrite to replace it.", file=sys.stderr)
        return 2
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(printed)
    return 0


def _collect_less() -> None:
    """The libraries' objects live to the end, so looking for garbage among them is time lost."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _sample(given: argparse.Namespace) -> str:
    files = Study.sample(given.folder, scale=given.scale, seed=given.seed)
    return "\n".join(f"Wrote {path}" for path in files.values())


def _match(given: argparse.Namespace) -> str:
    options = settings_of(given) | {"scheduler": given.scheduler, "progress": given.progress}
    options["overwrite"] = given.overwrite
    return _report(Study.match(given.roads, given.gps, given.output, **options))


def _import_routes(given: argparse.Namespace) -> str:
    options = settings_of(given) | {"progress": given.progress, "overwrite": given.overwrite}
    return _report(Study.import_routes(given.roads, given.routes, given.output, **options))


def _add(given: argparse.Namespace) -> str:
    return _report(Study(given.study).add(given.gps, progress=given.progress, **settings_of(given)))


def _report(study: Study) -> str:
    return "\n".join([*study.contents.facts["report"], f"The study is in {study.folder}"])


def _train(given: argparse.Namespace) -> str:
    from .evaluation.scoring import scored_trips

    study = Study(given.study).train(progress=given.progress, **settings_of(given))
    if not len(scored_trips(study.contents, "test")):
        return "Trained. There is no whole test trip to score against."
    return _scores(study, given)


def _evaluate(given: argparse.Namespace) -> str:
    study = Study(given.study)
    if given.output:
        study.report(given.output, overwrite=given.overwrite)
    if given.json:
        return json.dumps(asdict(study.evaluate(progress=given.progress)), indent=1)
    return _scores(study, given)


def _scores(study: Study, given: argparse.Namespace) -> str:
    from .evaluation.report import score_table

    card = study.evaluate(progress=given.progress)
    notes = [f"{model.title}: {note}" for model in card.models.values() for note in model.notes]
    return "\n".join([*notes, "", score_table(card).to_string(), "", card.verdict]).lstrip("\n")


def _predict(given: argparse.Namespace) -> str:
    study, spread = Study(given.study), bool(given.road_use or given.alternatives)
    if given.test_trip:
        answer = study.predict_trip(given.test_trip, models=given.models, spread=spread)
    elif given.origin and given.destination:
        options = {"at": given.at, "driver": given.driver, "models": given.models, "spread": spread}
        answer = study.predict(
            given.origin, given.destination, closed=_roads(study, given.close), **options
        )
    else:
        raise InputError("A prediction needs two places; give --from=LON,LAT and --to=LON,LAT.")
    for name in ("road_use", "alternatives"):
        if output := getattr(given, name):
            study.export_spread(answer, name, output, overwrite=given.overwrite)
    if given.output:
        study.export_routes(answer, given.output, overwrite=given.overwrite)
    if given.json:
        return json.dumps(asdict(answer))
    figures = ["length_m", "travel_time_s", "probability", "precision", "recall"]
    table = pd.DataFrame([vars(route) for route in answer.routes]).set_index("title")[figures]
    shapes = dict(zip(figures, ("{:.0f}", "{:.0f}", "{:.2g}", "{:.1%}", "{:.1%}"), strict=True))
    formats = {name: shape.format for name, shape in shapes.items()}
    text = table.astype(float).to_string(formatters=formats, na_rep="-", index_names=False)
    return "\n".join([text, "", answer.reference.description, *answer.notes])


def _predict_pairs(given: argparse.Namespace) -> str:
    study = Study(given.study)
    return _totals(
        study.predict_pairs(given.pairs, models=given.models, **_for_pairs(study, given))
    )


def _flows(given: argparse.Namespace) -> str:
    study = Study(given.study)
    through = _roads(study, given.through)
    return _totals(study.flows(given.pairs, through=through, **_for_pairs(study, given)))


def _for_pairs(study: Study, given: argparse.Namespace) -> dict[str, Any]:
    shared = {name: getattr(given, name) for name in ("zones", "output", "overwrite", "progress")}
    return shared | {"closed": _roads(study, given.close)}


def _totals(result: PairsResult) -> str:
    lines = [
        f"Row {each['row']} ({each['count']:g}): {each['reason']}."
        for each in result.unrouted_pairs
    ]
    totals = (
        f"{result.total:,.10g} in all: {result.routed:,.10g} routed, {result.unrouted:,.10g} not."
    )
    return "\n".join([*lines, totals])


def _roads(study: Study, shapes: list[tuple[float, float] | Path]) -> list[int]:
    sources = [each if isinstance(each, Path) else [[each]] for each in shapes]
    return [road for source in sources for road in study.find_roads(source).roads]


def _export(given: argparse.Namespace) -> str:
    study = Study(given.study)
    study.export(given.layer, given.output, overwrite=given.overwrite, progress=given.progress)
    return f"Wrote {given.output}"


_COMMANDS: dict[str, Callable[[argparse.Namespace], str]] = {
    "sample": _sample,
    "match": _match,
    "import-routes": _import_routes,
    "add": _add,
    "train": _train,
    "evaluate": _evaluate,
    "predict": _predict,
    "predict-pairs": _predict_pairs,
    "flows": _flows,
    "export": _export,
}
