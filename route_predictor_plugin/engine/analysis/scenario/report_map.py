"""The report's maps, as inline SVG. All options share one extent and one scale of widths."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ....layers import GAIN, LOSS
from ...core.answers import Place
from ...core.arrays import Bools, Floats, Ragged
from ...roads.classes import osm_class
from ...roads.network import Network
from ...roads.projection import to_metres
from .answers import Option
from .report_disclosure import Section

_WIDTH, _HEIGHT = 900, 560
_WIDEST = 16.0
_THINNEST = 0.8
_PADDING = 1.15
_NARROWEST_M = 1200.0
_FRAMED_SHARE = 0.1  #: The map holds every change of at least this share of the largest.
_MOST_BACKGROUND_STREETS = 20_000
_MAIN_CLASSES = ("motorway", "trunk", "primary", "secondary", "tertiary")
_MARKER_RADIUS, _MARKER_ROOM = 10, 22
_BESIDE = np.array(
    [(0, -30), (0, 30), (30, 0), (-30, 0), (28, -28), (-28, 28), (28, 28), (-28, -28)]
)
_ARROW_ROOM = 28.0


class _Pen(NamedTuple):
    label: str
    colour: str
    width: float
    dashes: str = ""
    has_arrows: bool = False


#: For each kind of change, in the order of drawing. A speed is a pale band under all the rest.
_CHANGE_PENS = {
    "speed": _Pen("New speed", "#dcd2ee", 20),
    "new_road": _Pen("New road", "#007a58", 2),
    "close": _Pen("Closure", "#b00010", 2.5, "5 3"),
    "one_way": _Pen("Open this way", "#222222", 1.5, has_arrows=True),
    "ban_turn": _Pen("Banned turn", "#d7191c", 2.5, has_arrows=True),
}


class Marker(NamedTuple):
    """A street's number in the table, and the sections on which it may be placed."""

    number: int
    colour: str
    sections: list[Section]


class Maps:
    def __init__(
        self, network: Network, options: Sequence[Option], sections: Iterable[Section]
    ) -> None:
        """`sections` are those of all the options."""
        self._network, sections = network, list(sections)
        self._largest = max((abs(section.change) for section in sections), default=0.0)
        framed = [
            each.line for each in sections if abs(each.change) >= _FRAMED_SHARE * self._largest
        ]
        changed = [line for option in options for each in option.changes for line in each.lines]
        xy = self._metres([*framed, *changed]).values if framed or changed else network.junction_xy
        low, high = xy.min(axis=0), xy.max(axis=0)
        self._middle = (low + high) / 2
        self._metres_per_unit = max(
            _PADDING * ((high - low) / (_WIDTH, _HEIGHT)).max(), _NARROWEST_M / _WIDTH
        )
        self._background = self._draw_background()

    def draw(self, option: Option, sections: list[Section], markers: list[Marker]) -> str:
        lines = self._on_page(self._metres([section.line for section in sections]))
        flows = [
            _stroke(_path(lines.row(row)), *self._pen(section.change))
            for row, section in enumerate(sections)
        ]
        changes, changed_xy = dict.fromkeys(_CHANGE_PENS, ""), [np.empty((0, 2))]
        for each in option.changes:
            lines = self._on_page(self._metres(each.lines))
            changes[each.change] += _draw_change(lines, each.change)
            changed_xy.append(lines.values)
        band = changes.pop("speed")
        numbers = self._draw_markers(markers, np.vstack(changed_xy))
        return (
            f'<svg class="map" role="img" aria-label="Map of {escape(option.name)}"'
            f' viewBox="0 0 {_WIDTH} {_HEIGHT}"><g fill="none" stroke-linejoin="round">'
            f'<g stroke-linecap="round">{band}{self._background}{"".join(flows)}</g>'
            f"{''.join(changes.values())}</g>{numbers}{self._draw_scale_bar()}</svg>"
        )

    def legend(self, option: Option, least: float, unit: str) -> str:
        """Drawn as wide as the map, so that its widths are the map's at any size of page."""
        marks, y = [], 0
        if self._largest:
            steps = [_round_down(self._largest / part) for part in (1, 3, 10)]
            amounts = [each for each in dict.fromkeys(steps) if each >= least] or [self._largest]
            marks.append(_text(0, 18, f"Change in {unit}; on a two-way street, both ways together"))
            signed = [*amounts, *(-each for each in amounts[::-1])]
            for column, amount in enumerate(signed):
                x, label = 150 * column, f"{abs(amount):,.0f} {'more' if amount > 0 else 'fewer'}"
                marks += [_stroke(f"M{x} 38h36", *self._pen(amount)), _text(x + 42, 43, label)]
            y = 50
        for column, kind in enumerate(dict.fromkeys(each.change for each in option.changes)):
            x = 180 * column
            sample = Ragged.from_rows([[(x, y + 14), (x + 36, y + 14)]], float)
            marks += [_draw_change(sample, kind), _text(x + 42, y + 19, _CHANGE_PENS[kind].label)]
        return f'<svg role="img" viewBox="0 0 {_WIDTH} {y + 28}">{"".join(marks)}</svg>'

    def _pen(self, change: float) -> tuple[str, float]:
        return GAIN if change > 0 else LOSS, max(_WIDEST * abs(change) / self._largest, _THINNEST)

    def _metres(self, lines: Sequence[Sequence[Place]]) -> Ragged:
        lonlat = Ragged.from_rows(lines, float)
        return lonlat._replace(values=to_metres(self._network.centre, lonlat.values.reshape(-1, 2)))

    def _on_page(self, lines: Ragged) -> Ragged:
        from_middle = (lines.values - self._middle) / self._metres_per_unit * (1, -1)
        return lines._replace(values=from_middle + np.array([_WIDTH, _HEIGHT]) / 2)

    def _draw_background(self) -> str:
        """The streets in view. If there are too many, the short side streets are left out."""
        network = self._network
        lines = self._on_page(network.shapes)
        is_in_view = lines.sums(_is_on_page(lines.values).astype(float)) > 0
        streets = np.flatnonzero(is_in_view & (network.opposite < np.arange(network.roads)))
        classes = [osm_class(name) for name in network.classes.names]
        is_main = np.isin(classes, _MAIN_CLASSES)[network.classes.codes]
        order = np.lexsort((-network.length_m[streets], ~is_main[streets]))
        streets = streets[order[:_MOST_BACKGROUND_STREETS]]
        side, main = (
            "".join(_path(lines.row(road)) for road in streets[is_main[streets] == wanted])
            for wanted in (False, True)
        )
        return _stroke(side, "#d4d4d4", 0.7) + _stroke(main, "#b4b4b4", 1.3)

    def _draw_markers(self, markers: list[Marker], taken: Floats) -> str:
        """Each number goes on its street's busiest section that is clear of the `taken` points and
        of the other numbers. With no such section, it goes beside the street, on a line."""
        marks = []
        for marker in markers:
            busiest_first = sorted(marker.sections, key=lambda section: -abs(section.change))
            lines = self._on_page(self._metres([section.line for section in busiest_first]))
            middles = (lines.values[:-1] + lines.values[1:]) / 2
            on_street = middles[(np.diff(lines.owners) == 0) & _is_on_page(middles)]
            if not len(on_street):
                continue
            xy = np.vstack([on_street, on_street[0] + _BESIDE])
            best = np.minimum(KDTree(taken).query(xy)[0], _MARKER_ROOM).argmax()
            (x, y), (street_x, street_y) = xy[best], on_street[best if best < len(on_street) else 0]
            taken = np.vstack([taken, xy[best]])
            marks.append(
                _stroke(f"M{street_x:.0f} {street_y:.0f} {x:.0f} {y:.0f}", "#333", 1)
                + f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{_MARKER_RADIUS}" fill="#fff"'
                f' stroke="{marker.colour}" stroke-width="2"/>'
                f'<text class="number" x="{x:.0f}" y="{y + 4.5:.0f}">{marker.number}</text>'
            )
        return "".join(marks)

    def _draw_scale_bar(self) -> str:
        length_m = _round_down(self._metres_per_unit * _WIDTH / 5)
        length = length_m / self._metres_per_unit
        label = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
        return (
            f'<rect y="{_HEIGHT - 40}" width="{length + 90:.0f}" height="40" fill="#fff"/>'
            + _stroke(f"M12 {_HEIGHT - 18}v6h{length:.1f}v-6", "#000", 1.5)
            + _text(12, _HEIGHT - 22, label)
            + _text(length + 24, _HEIGHT - 12, "North ↑")
        )


def _is_on_page(xy: Floats) -> Bools:
    return ((xy >= 0) & (xy <= (_WIDTH, _HEIGHT))).all(axis=1)


def _round_down(amount: float) -> float:
    """The nearest of 1, 2, 5, 10, 20, 50 and so on that is not above `amount`."""
    power = 10.0 ** np.floor(np.log10(amount))
    return float(max((step for step in (2, 5) if step * power <= amount), default=1) * power)


def _path(xy: Floats) -> str:
    points = dict.fromkeys(f"{x:.1f} {y:.1f}" for x, y in (xy[:-1] * 2).round() / 2)
    return f"M{' '.join(points)} {xy[-1, 0]:.1f} {xy[-1, 1]:.1f}".replace(".0", "")


def _stroke(path: str, colour: str, width: float, dashes: str = "") -> str:
    dashed = f' stroke-dasharray="{dashes}"' if dashes else ""
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:.1f}"{dashed}/>'


def _draw_change(lines: Ragged, kind: str) -> str:
    pen, path = _CHANGE_PENS[kind], "".join(_path(lines.row(row)) for row in range(lines.rows))
    casing = "" if kind == "speed" else _stroke(path, "#fff", pen.width + 1.5)
    arrows = _draw_arrows(lines, pen.colour) if pen.has_arrows else ""
    return casing + _stroke(path, pen.colour, pen.width, pen.dashes) + arrows


def _draw_arrows(lines: Ragged, colour: str) -> str:
    """In the driving direction, on the longest segments that have room."""
    is_segment = np.diff(lines.owners) == 0
    steps = np.diff(lines.values, axis=0)[is_segment]
    middles = lines.values[:-1][is_segment] + steps / 2
    order = np.argsort(-np.linalg.norm(steps, axis=1))
    taken: list[int] = []
    for segment in order[_is_on_page(middles[order])]:
        if (np.linalg.norm(middles[taken] - middles[segment], axis=1) > _ARROW_ROOM).all():
            taken.append(segment)
    angles_deg = np.degrees(np.arctan2(steps[taken, 1], steps[taken, 0]))
    return "".join(
        f'<path class="arrow" d="M8 0-6 6V-6z" fill="{colour}" stroke="#fff"'
        f' transform="translate({x:.0f} {y:.0f}) rotate({angle_deg:.0f})"/>'
        for (x, y), angle_deg in zip(middles[taken], angles_deg, strict=True)
    )


def _text(x: float, y: float, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}">{escape(text)}</text>'
