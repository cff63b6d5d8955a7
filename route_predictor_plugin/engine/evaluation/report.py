"""The scorecard as a CSV table, or as one HTML page that needs no other file."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import cycle
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ...paths import full_path
from ..core.answers import Scorecard
from ..core.errors import InputError
from ..writing.delimited import write_csv
from ..writing.saving import check_output, replacing
from .scoring import MEASURES
from .tables import FROM_PLACES, learned_tables, learning_table, score_table
from .verdict import MIN_GROUP_TRIPS

_COLOURS = ("#555555", "#009e73", "#d55e00", "#0072b2", "#56b4e9", "#cc79a7", "#e69f00")
_STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em}
table{border-collapse:collapse;margin:1em 0}td,th{padding:.2em .8em;border-bottom:1px solid #ccc;
text-align:right}th:first-child{text-align:left}svg{max-width:100%;font-size:12px}"""
_HEADINGS = {
    "length": "F1 from two places, by trip length",
    "popularity": "F1 from two places, by popularity of the origin and the destination",
    "novelty": "F1 from two places, by whether training saw the same origin and destination",
}


def report_path(output: str | PathLike[str], *, overwrite: bool) -> Path:
    """Where a report would be written. Call it before scoring, to refuse a bad name at once."""
    path = full_path(output)
    if path.suffix.lower() not in (".csv", ".html", ".htm"):
        raise InputError(f"Scores cannot be written as '{path.name}'; end it in .csv or .html.")
    check_output(path, overwrite=overwrite)
    return path


def write_report(card: Scorecard, output: str | PathLike[str], *, overwrite: bool) -> None:
    path = report_path(output, overwrite=overwrite)
    with replacing(path, overwrite=overwrite) as scratch:
        if path.suffix.lower() == ".csv":
            write_csv(_all_figures(card), scratch)
        else:
            scratch.write_text("\n".join(_page(card)), encoding="utf-8")


def _all_figures(card: Scorecard) -> pd.DataFrame:
    rows = []
    for name, model in card.models.items():
        is_best = name == card.best and model.validation_f1 is not None
        row: dict[str, object] = {"model": name, "best_on_validation": is_best}
        for each in MEASURES:
            column = f"{each}_from_places"
            row[column] = model.from_places[each]
            row[f"{column}_low"], row[f"{column}_high"] = model.from_places_intervals[each]
        for each in MEASURES:
            row[each] = getattr(model, each)
            row[f"{each}_low"], row[f"{each}_high"] = model.intervals[each]
            row[f"{each}_by_count"] = model.by_count[each]
            row[f"{each}_without_ends"] = model.without_ends[each]
        if gap := model.against_best:
            row["f1_minus_best"], row["ties_with_best"] = gap.f1, gap.is_tie
            row["f1_minus_best_low"], row["f1_minus_best_high"] = gap.interval
            row["against_best"] = gap.result
        for each in ("validation_f1", "arrived", "distance_left_m", "training_s"):
            row[each] = getattr(model, each)
        for kind, labels in card.groups.items():
            row |= {f"f1 {label}": f1 for label, f1 in zip(labels, model.groups[kind], strict=True)}
        rows.append(row | {"test_trips": card.test_trips})
    return pd.DataFrame(rows)


def _page(card: Scorecard) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield "<title>Route Predictor scores</title>"
    yield f"<style>{_STYLE}</style><h1>Route Predictor scores</h1><p>{escape(card.verdict)}</p>"
    yield from (f"<p>{escape(sentence)}</p>" for sentence in card.skipped)
    yield f"<p>{FROM_PLACES} The two end roads count.</p>"
    yield score_table(card).to_html(border=0)
    if card.learning_curve:
        yield "<h2>What more trips would bring</h2><p>Route choice, trained on fewer trips, and"
        yield "scored from two places on validation trips.</p>"
        yield learning_table(card).to_html(border=0, header=False)
        ticks = [f"{point['trips']:,} trips" for point in card.learning_curve]
        f1 = [100 * point["f1"] for point in card.learning_curve]
        yield _chart(ticks, {"F1 on validation": f1}, bottom=10 * (min(f1) // 10))
    yield "<h2>From two roads</h2>"
    others = {
        model.title: {
            "F1 by count": 100 * model.by_count["f1"],
            "F1 without end roads": 100 * model.without_ends["f1"],
            "Arrived": 100 * model.arrived,
            "Distance left (m)": model.distance_left_m,
            "Training (s)": model.training_s,
        }
        for model in card.models.values()
    }
    yield _html_table(others)
    for kind, sizes in card.groups.items():
        shown = [place for place, size in enumerate(sizes.values()) if size >= MIN_GROUP_TRIPS]
        labels = [f"{label} ({size:,} trips)" for label, size in sizes.items()]
        series = {
            model.title: {labels[place]: 100 * (model.groups[kind][place] or 0) for place in shown}
            for model in card.models.values()
        }
        if shown:
            yield f"<h2>{_HEADINGS[kind]}</h2>" + _html_table(series)
        if kind == "length" and len(shown) > 1:
            ticks = [list(sizes)[place] for place in shown]
            yield _chart(ticks, {title: list(row.values()) for title, row in series.items()})
    yield from _training_sections(card)


def _training_sections(card: Scorecard) -> Iterator[str]:
    if card.majority_route:
        yield "<h2>How much drivers agree</h2><p>Percent of repeated origin–destination pairs"
        yield "whose commonest route has at most this share of their trips.</p>"
        yield _html_table(
            {"Pairs": {key: 100 * share for key, share in card.majority_route.items()}}
        )
    if histogram := card.time_differences:
        yield "<h2>Hours between two uses of a road or turn</h2>"
        series = {name.capitalize(): histogram[name] for name in ("observed", "fitted")}
        yield _chart([f"{hour:.0f}" for hour in histogram["hours"]], series)
    for model in card.models.values():
        if model.notes or model.curve or model.learned:
            yield f"<h2>{escape(model.title)}</h2>"
        yield "<ul>" + "".join(f"<li>{escape(note)}</li>" for note in model.notes) + "</ul>"
        for title, table in learned_tables(model).items():
            yield f"<h3>{escape(title)}</h3>" + table.to_html(border=0)
        if model.curve:
            losses = {
                f"Loss on {side}": [at[side] for at in model.curve]
                for side in ("train", "validation")
            }
            yield _chart([f"{at['step']:.0f}" for at in model.curve], losses)


def _html_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    return pd.DataFrame.from_dict(rows, orient="index").to_html(border=0, float_format="%.1f")


def _chart(ticks: Sequence[str], series: Mapping[str, Sequence[float]], bottom: float = 0.0) -> str:
    """A line chart as inline SVG, with evenly spaced ticks and a y axis from `bottom`."""
    span = max(max(values) for values in series.values()) - bottom or 1.0
    xs = np.linspace(80, 560, len(ticks))
    marks = [
        f'<text x="{x:.0f}" y="245" text-anchor="middle">{escape(tick)}</text>'
        for x, tick in zip(xs, ticks, strict=True)
    ]
    for share in np.linspace(0, 1, 5):
        y = 220 - 200 * share
        marks.append(f'<path d="M50 {y}H580" stroke="#ddd"/>')
        marks.append(f'<text y="{y + 4}">{bottom + span * share:.3g}</text>')
    for place, ((title, values), colour) in enumerate(
        zip(series.items(), cycle(_COLOURS), strict=False)
    ):
        points = " ".join(
            f"{x:.0f},{220 - 200 * (y - bottom) / span:.1f}"
            for x, y in zip(xs, values, strict=True)
        )
        # When the colours run out, they are used again with dashes.
        pen = f'stroke="{colour}" stroke-dasharray="{4 * (place // len(_COLOURS))}"'
        marks.append(f'<polyline points="{points}" fill="none" stroke-width="2" {pen}/>')
        marks.append(f'<text x="600" y="{14 + 13 * place}" fill="{colour}">{escape(title)}</text>')
    return f'<svg role="img" viewBox="0 0 880 255">{"".join(marks)}</svg>'
