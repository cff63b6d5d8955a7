"""The scorecard's figures as tables of text, for the command line and the HTML report."""

import pandas as pd

from ..core.answers import ModelScores, Scorecard
from .scoring import MEASURES

FROM_PLACES = (
    "From two places, as a click asks; in percent, by length, with 95% intervals. From two roads is"
    " the papers' way."
)


def score_table(card: Scorecard) -> pd.DataFrame:
    """The main figures, from two places; and beside them, those from two roads."""
    rows = {}
    for model in card.models.values():
        row = {
            each.capitalize(): _with_interval(
                model.from_places[each], model.from_places_intervals[each]
            )
            for each in MEASURES
        }
        row["F1 against the best"] = _against_best(model)
        row["From two roads: P / R / F1"] = " / ".join(
            f"{100 * getattr(model, each):.1f}" for each in MEASURES
        )
        rows[model.title] = row
    return pd.DataFrame.from_dict(rows, orient="index")


def learned_tables(model: ModelScores) -> dict[str, pd.DataFrame]:
    """A table for each group of costs that the model learned, by a title that gives the unit."""
    groups: dict[str, dict[str, dict[str, str]]] = {}
    for cost in model.learned:
        row = {"Learned": _figure(cost["value"])}
        if cost["typical"] is not None:
            row["Typical"] = _figure(cost["typical"])
        title = f"{model.title}: {cost['group'].lower()} ({cost['unit']})"
        groups.setdefault(title, {})[cost["label"]] = row
    return {title: pd.DataFrame.from_dict(rows, orient="index") for title, rows in groups.items()}


def learning_table(card: Scorecard) -> pd.DataFrame:
    rows = {
        "Training trips": [f"{point['trips']:,}" for point in card.learning_curve],
        "F1 on validation": [f"{100 * point['f1']:.1f}" for point in card.learning_curve],
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def _against_best(model: ModelScores) -> str:
    gap = model.against_best
    if gap is None:
        return "no validation trips" if model.validation_f1 is None else "best on validation"
    figures = _with_interval(gap.f1, gap.interval)
    return figures if gap.result in ("better", "worse") else f"{gap.result}: {figures}"


def _with_interval(value: float, interval: tuple[float, float]) -> str:
    return f"{100 * value:.1f} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2f}"
