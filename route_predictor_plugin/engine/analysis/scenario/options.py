"""Tries one or more layers of changes on the same trips."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ....layers import SCENARIO_FLOWS
from ....settings import CountSettings, PairsSettings, ScenarioSettings
from ...core.arrays import Ragged
from ...core.errors import InputError
from ...core.progress import Progress
from ...models import registry
from ...roads.drawing import road_lines
from ...storage.contents import Contents
from ...writing.outputs import Output
from ..changes.scenario import Scenario, apply_changes
from ..demand import Demand, PairsRequest, read_demand
from ..periods import read_period
from ..routing import choice_model, evidence_notes
from .answers import DemandSummary, ScenarioResult
from .comparison import (
    Baseline,
    Comparison,
    compare_loadings,
    load_baseline,
    on_scenario_roads,
    record_outcomes,
)
from .counts import fit_counts, read_counts
from .figures import option_figures
from .loading import shown_roads
from .report import report_path, write_report
from .trips import own_trips, table_summary

MAX_OPTIONS = 20
_ASSUMPTIONS = (
    "Congestion is not modelled: a street is as quick as today, however much traffic it gains.",
    "Every trip is still made, at the same hour, by an average driver who knows of the changes"
    " before setting out. The flows before and after are both modelled.",
    "A trip is affected if it changes route, meets a new speed, or has an end moved. Each trip is"
    " shared among its possible routes, so the figures are expected values.",
)


@dataclass(frozen=True)
class ScenarioRequest:
    """The arguments of `Study.scenario`."""

    changes: Any
    compare: Any
    pairs: Any
    zones: Any
    period: str | None
    at: str | datetime | None
    counts: Any
    output: str | os.PathLike[str] | None
    report: str | os.PathLike[str] | None
    overwrite: bool
    progress: Progress
    settings: ScenarioSettings


class _Trips(NamedTuple):
    demand: Demand
    summary: DemandSummary
    baseline: Baseline  #: Of the demand's routable pairs.


def try_options(contents: Contents, request: ScenarioRequest) -> ScenarioResult:
    """All that can be checked or read comes before the loading."""
    _refuse_unused(request)
    choice_model(contents)  # Refuses an untrained study.
    progress, overwrite = request.progress, request.overwrite
    output = report = None
    if request.output is not None:
        output = Output(request.output, SCENARIO_FLOWS.name, overwrite=overwrite)
    if request.report is not None:
        report = report_path(request.report, overwrite=overwrite)
    pairs = PairsRequest(
        request.pairs, request.zones, request.at, (), output, progress, request.settings
    )
    scenarios = _scenarios(contents, request)
    counts = None
    if request.counts is not None:
        counts = read_counts(contents, request.counts, request.settings)
    if request.pairs is None:
        demand, summary, baseline = loaded_own_trips(contents, request.period, progress)
    else:
        demand, summary, baseline = _table_trips(contents, pairs)

    notes = [*_ASSUMPTIONS, *demand.notes, *evidence_notes(contents)]
    if not contents.observed.has_speeds:
        notes.append("The study has no travel times, so there are no extra minutes.")
    fit = None
    if counts is not None:
        fit = fit_counts(counts, baseline.loaded.flow)
        baseline = baseline.scaled(fit.factor)
        summary = replace(summary, unit=fit.unit, trips=summary.trips * fit.factor)
        notes += [fit.summary, *fit.notes]

    comparisons = {
        name: compare_loadings(scenario, baseline, partial(_named_stage, progress, name))
        for name, scenario in scenarios.items()
    }
    options = [option_figures(name, each, progress) for name, each in comparisons.items()]
    if request.pairs is not None:
        record_outcomes(demand, comparisons[options[0].name])
    lines, table = _roads(comparisons, summary.unit)
    written = demand.result(lines, table, pairs)
    result = ScenarioResult(
        trips_affected=options[0].trips_affected,
        trips_cut_off=options[0].trips_cut_off,
        extra_km=options[0].extra_km,
        extra_minutes=options[0].extra_minutes,
        options=options,
        demand=summary,
        largest_change=float(table["change"].abs().to_numpy().max(initial=0)),
        counts=fit,
        unrouted_pairs=written.unrouted_pairs,
        notes=notes,
        findings=[*written.findings, *(fit.findings if fit else [])],
        _make_frame=lambda: written.layer,
    )
    if report is not None:
        write_report(contents, result, report, overwrite=overwrite)
    return result


def loaded_own_trips(contents: Contents, period_text: str | None, progress: Progress) -> _Trips:
    """The study's own trips in a period, loaded on today's roads. The last period's are kept."""
    period = read_period(contents, period_text)

    def make() -> _Trips:
        demand, summary = own_trips(contents, period)
        baseline = load_baseline(contents, demand.queries, demand.count, progress)
        if unrouted := int((~baseline.loaded.has_way).sum()):
            demand.notes.append(
                f"Trips left out as no allowed route joins their ends: {unrouted:,}."
            )
        return _Trips(demand, replace(summary, trips=summary.trips - unrouted), baseline)

    version = f"{registry.source_part(contents, 'choice').version} {period.description}"
    return contents.once("own trips, loaded", make, version)


def _table_trips(contents: Contents, request: PairsRequest) -> _Trips:
    demand = read_demand(contents, request, uses_drivers=False)
    rows = demand.routable
    queries, count = demand.queries.take(rows), demand.count[rows]
    baseline = load_baseline(contents, queries, count, request.progress)
    trips = float(count @ baseline.loaded.has_way)
    return _Trips(demand, table_summary(demand, trips, request.at), baseline)


def _refuse_unused(request: ScenarioRequest) -> None:
    def given(group: type) -> list[str]:
        settings = vars(request.settings)
        return [each.name for each in fields(group) if settings[each.name] != each.default]

    if request.pairs is None:
        if _is_given(request.at):
            raise InputError(
                "The study's own trips keep their own hours, so a departure would change nothing;"
                " choose a period, or give a table of pairs."
            )
        if unused := (["zones"] if request.zones is not None else given(PairsSettings)):
            raise InputError(
                f"Without a table of pairs, {unused[0]} would change nothing; give the table, or"
                " leave it out."
            )
    elif _is_given(request.period):
        raise InputError(
            "A period chooses among the study's own trips, so it would change nothing in a table of"
            " pairs; leave out either it or the table."
        )
    if request.counts is None and (unused := given(CountSettings)):
        raise InputError(
            f"Without traffic counts, {unused[0]} would change nothing; give the counts, or leave"
            " it out."
        )


def _is_given(text: object) -> bool:
    return text is not None and bool(str(text).strip())


def _scenarios(contents: Contents, request: ScenarioRequest) -> dict[str, Scenario]:
    """Each option by its name. A mistake in one of several says which it is in."""
    others = () if request.compare is None else request.compare
    if not isinstance(others, list | tuple):
        others = [others]
    sources = [request.changes, *others]
    if any(source is None for source in sources):
        raise InputError("An option is missing; give each one as a layer of changes.")
    if len(sources) > MAX_OPTIONS:
        raise InputError(f"There are {len(sources)} options; compare at most {MAX_OPTIONS}.")
    scenarios: dict[str, Scenario] = {}
    for number, source in enumerate(sources, start=1):
        name = _own_name(source) or f"Option {number}"
        while name in scenarios:
            name += f" ({number})"
        try:
            scenarios[name] = apply_changes(contents, source)
        except InputError as error:
            if not others:
                raise
            raise InputError(f"{error} That is in the option '{name}'.") from error
    return scenarios


def _own_name(source: Any) -> str:
    if isinstance(source, Mapping):
        return str(source.get("name") or "").strip()
    return Path(source).stem if isinstance(source, str | os.PathLike) else ""


def _named_stage(progress: Progress, name: str, stage: str, fraction: float) -> None:
    progress(f"{stage}: {name}", fraction)


def _roads(comparisons: Mapping[str, Comparison], unit: str) -> tuple[Ragged, pd.DataFrame]:
    """The lines and the table of the layer: each option's roads that have any traffic."""
    lines, tables = [], []
    for option, comparison in comparisons.items():
        network = comparison.scenario.network
        before, after = comparison.before.flow, comparison.after.flow
        flows = pd.DataFrame({"before": before, "after": after, "change": after - before})
        today = on_scenario_roads(comparison.scenario, comparison.baseline.loaded.flow)
        roads = shown_roads(flows.assign(today=today), comparison.baseline.count)
        table = pd.concat([network.labels["name"], flows, network.table[["id", "class"]]], axis=1)
        table.insert(0, "option", option)
        before_km, after_km = comparison.km
        table["extra_km"] = after_km - before_km
        table["today"] = today
        tables.append(table.iloc[roads].assign(road=roads, unit=unit))
        lines.append(road_lines(network, roads))
    return Ragged.concatenate(lines), pd.concat(tables, ignore_index=True)
