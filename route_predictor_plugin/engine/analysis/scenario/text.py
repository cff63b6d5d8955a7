"""A scenario's answer as the command line prints it."""

import pandas as pd

from .answers import Option, ScenarioResult, StreetChange
from .counts import CountFit

#: Each figure's label and format.
_FIGURES = {
    "trips_affected": ("Trips affected", ",.1f"),
    "trips_moved": ("  with an end moved", ",.1f"),
    "trips_cut_off": ("Trips cut off", ",.1f"),
    "extra_km": ("Extra vehicle-km", "+,.1f"),
    "extra_km_per_trip": ("  per affected trip", "+,.2f"),
    "extra_minutes": ("Extra vehicle-minutes", "+,.1f"),
    "extra_minutes_per_trip": ("  per affected trip", "+,.2f"),
}


def scenario_lines(result: ScenarioResult) -> list[str]:
    """The options' figures come last, side by side, where they stay in view."""
    lines = [line for option in result.options for line in _option_lines(option)]
    fit = result.counts
    figures = pd.DataFrame(
        {
            option.name: [_figure(option, name, fit) for name in _FIGURES]
            for option in result.options
        },
        index=[label for label, _ in _FIGURES.values()],
    )
    demand = result.demand
    heading = f"{demand.description} The figures count {demand.unit}."
    lines += [*result.notes, "", heading, figures.to_string()]
    if fit and figures.map(lambda cell: cell.endswith("*")).any(axis=None):
        lines.append(fit.rough_note)
    return lines


def _figure(option: Option, name: str, fit: CountFit | None) -> str:
    value = getattr(option, name)
    trips = value if name.startswith("trips_") else option.trips_affected
    is_rough = value is not None and fit is not None and fit.is_rough(trips)
    return _cell(value, _FIGURES[name][1]) + ("*" if is_rough else "")


def _option_lines(option: Option) -> list[str]:
    classes = pd.DataFrame(
        [
            [f"{each.before_km:,.1f}", f"{each.extra_km:+,.1f}", _cell(each.extra_minutes, "+,.1f")]
            for each in option.classes
        ],
        [each.name or "(no class)" for each in option.classes],
        pd.Index(["Km before", "Extra km", "Extra minutes"], name="Road class"),
    )
    tables = [_streets("Gain most", option.gains), _streets("Lose most", option.losses), classes]
    shown = (f"{table.to_string()}\n" for table in tables if len(table))
    return [option.name, "=" * len(option.name), *option.notes, "", *shown]


def _streets(title: str, streets: list[StreetChange]) -> pd.DataFrame:
    rows = [
        [
            f"{each.before:,.1f}",
            f"{each.after:,.1f}",
            f"{each.change:+,.1f}",
            _cell(each.percent, "+,.0f"),
        ]
        for each in streets
    ]
    columns = pd.Index(["Before", "After", "Change", "%"], name=title)
    return pd.DataFrame(rows, [each.name for each in streets], columns)


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
