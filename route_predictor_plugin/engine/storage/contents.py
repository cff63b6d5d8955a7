"""A study's network and routes: written to their parts, and read back when first needed."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...settings import RoadSettings
from ..core.arrays import Ints, Ragged
from ..core.findings import Finding, by_attention
from ..roads.lifted_bans import describe_lifted_bans, lifted_bans
from ..roads.network import Network
from ..routes.journeys import Journeys, find_journeys
from ..routes.observed import Observed, observe
from ..routes.routes import Routes
from .folder import MANIFEST, Part, Writer, damaged, read_parts

Derived = TypeVar("Derived")
_STORED_QUANTILES = "spread"  #: The name of `Observed.error_quantiles` in a study.


def stored_settings(settings: RoadSettings) -> dict[str, Any]:
    """Settings as a study keeps them. `area` is left out, as a path can reveal its user."""
    return asdict(replace(settings, area=None))


def draft_network(writer: Writer, network: Network) -> Part:
    part = writer.draft("network")
    part.facts["centre"] = list(network.centre)
    links = {"tail": network.tail, "head": network.head, "opposite": network.opposite}
    part.save_arrays(links | {"xy": network.shapes.values, "offsets": network.shapes.offsets})
    part.save_table(network.table)
    part.save_table(network.labels, "labels")
    part.facts["banned_turns"] = len(network.banned_turns)
    part.save_arrays({"banned": network.banned_turns}, "turns")
    return part


def draft_routes(
    writer: Writer,
    network_part: Part,
    network: Network,
    matched: Routes,
    facts: Mapping[str, Any],
    *,
    split_round_trips: bool = True,
) -> Part:
    """Store routes, with their journeys, their observed speeds and the turn bans that they lift.

    `facts` holds at least `settings`, `findings` and `counts`.
    """
    part = writer.draft("routes", network_part)
    part.facts.update(facts)
    roads = matched.roads
    part.save_arrays(
        {"roads": roads.values, "offsets": roads.offsets, "entered_s": matched.entered_s}
    )
    part.save_table(matched.table)
    journeys = find_journeys(network, matched, split_round_trips=split_round_trips)
    part.save_arrays(journeys._asdict(), "journeys")
    train = journeys.routes(network, matched, "train")
    banned = _turns(network_part, "banned")
    lifted = lifted_bans(network, banned, train.roads, train.table["trip"].to_numpy())
    part.facts["lifted_turns"] = len(lifted)
    part.save_arrays({"lifted": lifted}, "turns")
    observed = observe(network, train, journeys.routes(network, matched, "validation"))._asdict()
    observed[_STORED_QUANTILES] = observed.pop("error_quantiles")
    part.save_arrays(observed, "observed")
    return part


def _turns(part: Part, name: str) -> Ints:
    """A part's list of turns. A study of format 1 has none."""
    if f"{name}_turns" not in part.facts:
        return np.empty(0, np.int32)
    return part.arrays("turns")[name]


def read_study(folder: Path) -> dict[str, Part]:
    parts = read_parts(folder)
    if not {"network", "routes"} <= parts.keys():
        raise damaged(folder, MANIFEST)
    return parts


class Contents:
    """One version of a study. Each part is read when it is first used, and then kept."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        self.parts = parts
        self._derived: dict[Any, Any] = {}

    def refreshed(self, parts: Mapping[str, Part]) -> "Contents":
        """The contents for a newer manifest, keeping what was read if the routes are the same."""
        if parts["routes"].version != self.parts["routes"].version:
            return Contents(parts)
        self.parts = parts
        return self

    @property
    def folder(self) -> Path:
        return self.parts["routes"].study

    @property
    def facts(self) -> dict[str, Any]:
        return self.parts["routes"].facts

    @property
    def findings(self) -> list[Finding]:
        """What was read and matched. A study of format 1 has that as sentences, in `report`."""
        rows = [Finding(**each) for each in self.facts.get("findings", ())]
        sentences = [Finding("Study", "", each) for each in self.facts.get("report", ())]
        if banned := self.parts["network"].facts.get("banned_turns"):
            rows.append(describe_lifted_bans(self.facts["lifted_turns"], banned))
        return by_attention(rows + sentences)

    @cached_property
    def network(self) -> Network:
        part = self.parts["network"]
        arrays = part.arrays()
        shapes = Ragged(arrays.pop("xy"), arrays.pop("offsets"))
        lon, lat = part.facts["centre"]
        return Network(
            **arrays,
            shapes=shapes,
            centre=(lon, lat),
            table=part.table(),
            banned_turns=np.setdiff1d(
                _turns(part, "banned"), _turns(self.parts["routes"], "lifted")
            ),
            labels=part.table("labels") if "labels" in part.tables else pd.DataFrame(),
        )

    @cached_property
    def matched(self) -> Routes:
        """Every route, as it was matched or imported."""
        part = self.parts["routes"]
        arrays = part.arrays()
        return Routes(Ragged(arrays["roads"], arrays["offsets"]), arrays["entered_s"], part.table())

    @cached_property
    def journeys(self) -> Journeys:
        return Journeys(**self.parts["routes"].arrays("journeys"))

    @cached_property
    def observed(self) -> Observed:
        arrays = self.parts["routes"].arrays("observed")
        return Observed(error_quantiles=arrays.pop(_STORED_QUANTILES), **arrays)

    @cached_property
    def drivers(self) -> list[str]:
        return sorted(set(np.asarray(self.matched.table["driver"].unique())) - {""})

    def side(self, name: str) -> Routes:
        """The journeys on one side of the split: "train", "validation" or "test"."""
        return self.once(name, lambda: self.journeys.routes(self.network, self.matched, name))

    def once(self, key: Any, make: Callable[[], Derived], version: str = "") -> Derived:
        """Cache the result of `make` under `key`. Another `version` replaces the cached one."""
        if key not in self._derived or self._derived[key][0] != version:
            self._derived[key] = version, make()
        return self._derived[key][1]
