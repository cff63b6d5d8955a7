"""Each verb's answer as the command line prints it."""

import math
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import pandas as pd

from .. import verbs
from ..layers import Answer
from ..verbs import Verb
from .analysis.gps_closures.answers import FoundClosures
from .analysis.traffic.answers import JunctionTurns
from .core.answers import Exported, PairsResult, Prediction, Scorecard
from .core.findings import Finding, Inspection, by_attention
from .core.serialising import to_plain
from .study import Study

_PRINTED_PAIRS = 100
_ROUTE_FORMATS = {
    "length_m": "{:.0f}",
    "travel_time_s": "{:.0f}",
    "precision": "{:.1%}",
    "recall": "{:.1%}",
    "expected_precision": "{:.1%}",
    "expected_recall": "{:.1%}",
}


def describe(verb: Verb, answer: object, given: Namespace) -> str:
    """The text to print. An answer of any other type gives its notes and its verb's figures."""
    match answer:
        case Study() if verb is verbs.TRAIN:
            lines = _trained(answer)
        case Study():
            lines = [*findings_table(answer.contents.findings), f"The study is in {answer.folder}"]
        case Inspection():
            lines = findings_table(answer.findings)
        case Scorecard():
            lines = _scores(answer)
        case Prediction():
            lines = _routes(answer)
        case _ if verb is verbs.TRY_SCENARIO:
            lines = _scenario(answer)
        case PairsResult():
            lines = _totals(answer)
        case JunctionTurns():
            lines = _movements(answer)
        case _ if verb is verbs.CATCHMENT:
            lines = _catchment(to_plain(answer))
        case _ if verb is verbs.MATRIX and given.output is None and given.omx is None:
            lines = [*_figures(verb, answer), "", *_first_pairs(answer)]
        case dict() if verb is verbs.SAMPLE:
            lines = [f"Wrote {path}" for path in answer.values()]
        case Exported():
            lines = [*answer.notes, f"Wrote {given.output}"]
        case FoundClosures():
            lines = [*_closures(answer), *answer.notes]
        case _:
            lines = _figures(verb, answer)
    return "\n".join(lines).lstrip("\n")


def _figures(verb: Verb, answer: object) -> list[str]:
    figures = (f"{label}: {getattr(answer, name):.10g}" for name, label in verb.figures.items())
    findings = findings_table(getattr(answer, "findings", ()))
    return [*findings, *getattr(answer, "notes", ()), *figures]


def findings_table(findings: Sequence[Finding]) -> list[str]:
    """A row that needs attention starts with "!", and names the option that overrides it."""
    width = max((len(each.item) for each in findings), default=0)
    lines = []
    for each in by_attention(findings):
        line = f"{each.source:<8}  {each.item:<{width}}  {each.value}"
        if each.needs_attention and each.setting:
            line += f"  (--{each.setting.replace('_', '-')})"
        lines.append(f"! {line}" if each.needs_attention else f"  {line}")
    return lines


def _trained(study: Study) -> list[str]:
    from .evaluation.scoring import scored_trips

    if len(scored_trips(study.contents, "test")):
        return _scores(study.evaluate())
    summary = study.summary()
    unscored = "Trained. There is no whole test trip to score against."
    return [*summary.training_notes, *summary.skipped, unscored]


def _scores(card: Scorecard) -> list[str]:
    from .evaluation.tables import FROM_PLACES, learned_tables, learning_table, score_table

    lines = []
    for model in card.models.values():
        for title, table in learned_tables(model).items():
            lines += [title, table.to_string(), ""]
    if card.learning_curve:
        lines += ["Route choice with fewer trips", learning_table(card).to_string(header=False), ""]
    lines += [f"{model.title}: {note}" for model in card.models.values() for note in model.notes]
    return [*lines, *card.skipped, "", FROM_PLACES, score_table(card).to_string(), "", card.verdict]


def _routes(prediction: Prediction) -> list[str]:
    table = pd.DataFrame([vars(route) for route in prediction.routes]).set_index("title")
    formatters = {name: text.format for name, text in _ROUTE_FORMATS.items()}
    figures = table[list(_ROUTE_FORMATS)].astype(float)
    if any(route.before for route in prediction.routes):
        before = pd.DataFrame([vars(each) for each in table["before"]], table.index)
        for column, name in enumerate(("length_m", "travel_time_s")):
            figures.insert(2 * column, f"before_{name}", before[name].astype(float))
            formatters[f"before_{name}"] = formatters[name]
    text = figures.to_string(formatters=formatters, na_rep="-", index_names=False)
    best = next(route.title for route in prediction.routes if route.model == prediction.best)
    return [text, "", f"Best model: {best}.", prediction.reference.description, *prediction.notes]


def _movements(junction: JunctionTurns) -> list[str]:
    lines = [
        f"{each.trips:>9,}  {each.from_arm} to {each.to_arm}, {each.turn}"
        for each in junction.movements
    ]
    return [*junction.notes, *lines, f"{junction.trips:>9,}  trips through the junction"]


def _scenario(result: Any) -> list[str]:
    from .analysis.scenario.text import scenario_lines

    return [*findings_table(result.findings), "", *scenario_lines(result)]


def _totals(result: PairsResult) -> list[str]:
    unrouted = [
        f"Row {each['row']} ({each['count']:g}): {each['reason']}."
        for each in result.unrouted_pairs
    ]
    totals = (
        f"{result.total:,.10g} in all: {result.routed:,.10g} routed, {result.unrouted:,.10g} not."
    )
    return [*findings_table(result.findings), "", *unrouted, *result.notes, totals]


def _first_pairs(matrix: Any) -> list[str]:
    pairs, origins = matrix.zone_count**2, math.ceil(_PRINTED_PAIRS / matrix.zone_count)
    table = matrix.rows_from(0, origins).head(_PRINTED_PAIRS)
    lines = [table.to_string(index=False, na_rep="-", float_format="{:.1f}".format)]
    if pairs > len(table):
        lines.append(f"These are the first {len(table)} of {pairs:,} pairs; -o FILE writes all.")
    return lines


def _catchment(catchment: Answer) -> list[str]:
    area = "Within {minutes:g} min: {area_km2:,.2f} km², {street_km:,.1f} km of streets."
    return [*catchment["notes"], *map(area.format_map, reversed(catchment["areas"]))]


def _closures(found: FoundClosures) -> list[str]:
    if not found.closures:
        return []
    columns = ["closure", "period", "streets", "length_m", "expected", "seen"]
    return [pd.DataFrame(map(vars, found.closures))[columns].to_string(index=False), ""]
