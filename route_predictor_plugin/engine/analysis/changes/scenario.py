"""Applies a layer of changes to a study. The study stays as it is, and nothing is trained again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.errors import InputError
from ...evaluation.expected import road_use_model
from ...models import registry
from ...models.base import Model
from ...models.choice.model import Choice
from ...reading.table import counted
from ...roads.extension import Extension
from ...roads.network import Network
from ...roads.search import Ends
from ...routes.observed import Observed
from ...storage.contents import Contents
from ..motorways import motorway_km
from ..road_lists import describe_roads, road_mask, short_list
from ..routing import choice_model, load_models
from . import reading
from .caught import CaughtChange, Outcomes
from .editing import with_study_bans
from .ends import MovedEnds, move_ends
from .new_roads import add_new_roads
from .one_ways import make_one_way
from .plain_words import closure_text
from .reading import Change, Changes, read_changes
from .shapes import picked_by
from .speeds import time_factors
from .turn_bans import ban_turns

AnyModel = TypeVar("AnyModel", bound=Model)
_CACHED_SCENARIOS = 4
_MOST_DESCRIBED = 12  #: The notes describe this many changes, besides the closures.
_MOST_SUMMARISED = 6


@dataclass(frozen=True, eq=False)
class Scenario:
    """A study's network after some changes. With no changes, it is the study as it is."""

    contents: Contents  #: The study, unchanged.
    extension: Extension  #: How the scenario's roads correspond to the study's.
    network: Network
    observed: Observed
    closed: Bools
    time_factor: Floats  #: What the new speeds did to each road's time.
    caught: list[CaughtChange] = field(default_factory=list)
    _sentences: list[str] = field(default_factory=list)
    _before: "Scenario | None" = None
    _models: dict[Model, Any] = field(default_factory=dict)  #: By the study's model.

    @property
    def is_unchanged(self) -> bool:
        return self._before is None

    @property
    def only_closes(self) -> bool:
        return all(each.change in (reading.CLOSE, "") for each in self.caught)

    @property
    def before(self) -> "Scenario":
        """The study as it is, with this scenario's road numbers. The added roads are closed."""
        return self._before or self

    @property
    def study_road(self) -> Ints:
        """The study's road that each road is, or is a piece of; −1 for an added road."""
        return self.extension.study_road

    @property
    def is_added(self) -> Bools:
        return self.extension.is_added

    @cached_property
    def touched(self) -> Bools:
        """The roads that are closed or added, have a new speed, or are part of a banned turn."""
        touched = self.closed | self.is_added | (self.time_factor != 1)
        turns = self.network.turns
        banned = np.setdiff1d(self.network.banned_turns, self.before.network.banned_turns)
        touched[turns.source[banned]] = touched[turns.target[banned]] = True
        return touched

    @property
    def restricts(self) -> bool:
        """Whether it closes, bans or slows anything."""
        has_new_ban = len(self.network.banned_turns) > len(self.before.network.banned_turns)
        return has_new_ban or bool(self.closed.any() or (self.time_factor > 1).any())

    @property
    def summary(self) -> str:
        """The features in plain words. All the closures make one sentence."""
        closed = [
            road for each in self.caught if each.change == reading.CLOSE for road in each.roads
        ]
        sentences = [f"Closes {closure_text(self.contents, np.array(closed))}."] if closed else []
        others = [each.summary for each in self.caught if each.summary]
        sentences += others[:_MOST_SUMMARISED]
        if len(others) > _MOST_SUMMARISED:
            sentences.append(f"Makes {counted(len(others) - _MOST_SUMMARISED, 'more change')}.")
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        """Sentences on what was changed, and on what route choice assumes about it."""
        if not self._changes_costs:
            return list(self._sentences)
        return [*self._sentences, *self.road_use_model().assumptions]

    def move_ends(self, ends: Ends) -> MovedEnds:
        """Put ends on the study's roads onto this network, and move them off closed streets."""
        return move_ends(self.contents, self.extension, ends, self.closed)

    def cannot_follow(self, name: str) -> str:
        """A sentence that says why this model has no route in the scenario; "" if it has."""
        if not self._changes_costs or registry.load(self.contents, name).follows_new_costs:
            return ""
        what = "a new speed" if self.extension.is_empty else "a new or reversed road"
        return (
            f"{registry.title(name)} cannot follow {what}, as it knows only the turns that drivers"
            " took; use route choice."
        )

    def model(self, name: str) -> Model:
        """One of the study's models, on this network. Give `closed` to its searches."""
        if problem := self.cannot_follow(name):
            raise InputError(problem)
        return self._following(registry.load(self.contents, name))

    def models(self, names: Sequence[str] | None) -> tuple[dict[str, Model], dict[str, str]]:
        """Those of the named models that can follow, and `cannot_follow` for each of the others."""
        problems = {name: self.cannot_follow(name) for name in load_models(self.contents, names)}
        if all(problems.values()):
            raise InputError(next(iter(problems.values())))
        models = {name: self.model(name) for name, problem in problems.items() if not problem}
        return models, {name: problem for name, problem in problems.items() if problem}

    def choice(self) -> Choice:
        """The trained route-choice model, on this network."""
        return self._following(choice_model(self.contents))

    def road_use_model(self) -> Choice:
        """Route choice as it was trained, or else with its typical costs, on this network."""
        return self._following(road_use_model(self.contents))

    @cached_property
    def _changes_costs(self) -> bool:
        return not self.extension.is_empty or bool((self.time_factor != 1).any())

    def _following(self, model: AnyModel) -> AnyModel:
        """A model of the study, on this network. Closures alone need no other model."""
        if self.network is self.contents.network and not self._changes_costs:
            return model
        if model not in self._models:
            if self._before is None:
                self._models[model] = model.extended(self.extension, self.observed)
            else:
                self._models[model] = self._before._following(model).changed(
                    self.network, self.observed, self.time_factor
                )
        return self._models[model]


def apply_changes(contents: Contents, changes: Any = None, closed: Sequence[int] = ()) -> Scenario:
    """`changes` is a file, a GeoDataFrame or a GeoJSON mapping; `closed` adds closed roads."""
    read = Changes() if changes is None else read_changes(changes)
    if changes is not None and all(map(_is_empty, read.features)):
        raise InputError("The scenario has no changes; add one to its layer, or leave it out.")
    closed_roads = tuple(np.flatnonzero(road_mask(contents.network, closed)).tolist())
    if not read.features and not closed_roads:
        return _unchanged_study(contents)
    scenario = _cached(contents)(read, closed_roads)
    if faulty := [each for each in scenario.caught if each.problem]:
        first, *others = faulty
        more = f" Also mend {short_list('row', [each.row for each in others])}." if others else ""
        message = f"Row {first.row} of the scenario: {first.problem}{more} {read.layers_note}"
        raise InputError(message.strip())
    return scenario


def check_changes(contents: Contents, changes: Any) -> list[CaughtChange]:
    return list(_cached(contents)(read_changes(changes), ()).caught)


def _cached(contents: Contents) -> Any:
    return contents.once(
        "scenarios", lambda: lru_cache(_CACHED_SCENARIOS)(partial(_make, contents))
    )


def _unchanged_study(contents: Contents) -> Scenario:
    return contents.once(
        "unchanged scenario", lambda: _unchanged(contents, Extension.of(contents.network))
    )


def _unchanged(contents: Contents, extension: Extension) -> Scenario:
    network, observed = extension.network, _observed_on(extension, contents.observed)
    no_factor = np.ones(network.roads)
    return Scenario(contents, extension, network, observed, extension.is_added, no_factor)


def _make(contents: Contents, changes: Changes, closed_roads: Sequence[int]) -> Scenario:
    """Roads are added first, so that the other changes can be made to them too."""
    outcomes = Outcomes()
    by_kind = _by_kind(contents, changes.features, outcomes)
    extension = add_new_roads(contents, by_kind[reading.NEW_ROAD], outcomes)
    extension, against_one_way = make_one_way(
        _for_picking(contents, extension), extension, by_kind[reading.ONE_WAY], outcomes
    )
    extension = with_study_bans(extension)
    before = _unchanged_study(contents) if extension.is_empty else _unchanged(contents, extension)

    extended = _for_picking(contents, extension)
    banned = ban_turns(extended, by_kind[reading.BAN_TURN], outcomes)
    time_factor = time_factors(extended, by_kind[reading.SPEED], outcomes)
    closed_in_study = _closures(contents, by_kind[reading.CLOSE], outcomes)
    closed_in_study[list(closed_roads)] = True
    closed = closed_in_study[extension.street_road] & (extension.street_road >= 0)
    closed[against_one_way] = True

    sentences = _sentences(contents, closed_in_study, outcomes.in_order)
    return Scenario(
        contents,
        extension,
        before.network.with_bans(banned),
        before.observed._replace(time_s=before.observed.time_s * time_factor),
        closed,
        time_factor,
        outcomes.in_order,
        [changes.layers_note, *sentences] if changes.layers_note else sentences,
        before,
    )


def _is_empty(change: Change) -> bool:
    has_geometry = change.geometry is not None and not change.geometry.is_empty
    return not (has_geometry or change.kind or change.value)


def _by_kind(
    contents: Contents, changes: Sequence[Change], outcomes: Outcomes
) -> dict[str, list[Change]]:
    """The features that have a kind and a geometry. The outcome of each other one is recorded."""
    by_kind: dict[str, list[Change]] = {kind: [] for kind in reading.KINDS}
    choices = f"write one of {', '.join(reading.KINDS)}"
    for change in changes:
        if _is_empty(change):
            outcomes.record(change, "Is empty, and skipped.", contents.network, np.empty(0, int))
        elif not change.kind and change.value:
            outcomes.refuse(change, f"It has the value '{change.value}' but no change; {choices}.")
        elif change.kind and change.kind not in by_kind:
            outcomes.refuse(change, f"'{change.kind}' is not a change; {choices}.")
        elif change.value and change.kind not in (reading.SPEED, reading.NEW_ROAD):
            outcomes.refuse(
                change, f"This change takes no value, and has '{change.value}'; clear the value."
            )
        elif change.geometry is None or change.geometry.is_empty:
            outcomes.refuse(change, "It has no geometry that can be read; draw it, or delete it.")
        else:
            kind = change.kind or reading.CLOSE
            by_kind[kind].append(change._replace(kind=kind))
    return by_kind


def _closures(contents: Contents, changes: Sequence[Change], outcomes: Outcomes) -> Bools:
    network = contents.network
    closed = np.zeros(network.roads, bool)
    for change in changes:
        with outcomes.checking(change):
            roads = picked_by(contents, change).roads
            closed[roads] = True
            description = f"Closes {_describe_closed(contents, road_mask(network, roads))}"
            outcomes.record(change, description, network, roads)
    return closed


def _describe_closed(contents: Contents, closed: Bools) -> str:
    """Shapes are flat, so one around some streets can catch a motorway that only passes them."""
    text = f"{describe_roads(contents.network, closed)}."
    if km := motorway_km(contents, np.flatnonzero(closed)):
        text += f" That includes {km:,.2f} km of motorway and slip roads."
    return text


def _observed_on(extension: Extension, observed: Observed) -> Observed:
    if extension.is_empty:
        return observed
    return observed._replace(
        trips=np.where(extension.is_added, 0, observed.trips[extension.study_road]),
        time_s=extension.amounts(observed.time_s, observed.trips),
    )


def _for_picking(contents: Contents, extension: Extension) -> Contents:
    """The study with the extension's network in place of its own, so that shapes pick from it."""
    if extension.is_empty:
        return contents
    extended = Contents(contents.parts)
    extended.network = extension.network
    extended.observed = _observed_on(extension, contents.observed)
    return extended


def _sentences(contents: Contents, closed: Bools, caught: Sequence[CaughtChange]) -> list[str]:
    others = [each for each in caught if each.change != reading.CLOSE]
    sentences = [f"Closed {_describe_closed(contents, closed)}"] if closed.any() else []
    sentences += [f"Row {each.row}: {each.description}" for each in others[:_MOST_DESCRIBED]]
    if len(others) > _MOST_DESCRIBED:
        sentences.append(f"The scenario has {len(others) - _MOST_DESCRIBED:,} more changes.")
    return sentences
