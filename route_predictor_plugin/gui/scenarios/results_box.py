"""The options side by side, and the chosen one's streets, classes, counts and notes."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QSignalBlocker
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import (
    QButtonGroup,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from ...bridge.messages import tr
from ...layers import Answer, Row
from ..map.places import point_out
from ..widgets import formats
from ..widgets.builders import Text, column, row
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from . import result_layers
from .comparison import Comparison
from .notes_box import NotesBox
from .scenario_layers import ScenarioLayers

#: Grey reads as faded in light and dark themes alike.
_FADED = "QTableWidget, QLabel { color: #909090; selection-background-color: #b0b0b0 }"
_MOST_COUNTS_LISTED = 200


class ResultsBox(QWidget):
    def __init__(
        self, workspace: Workspace, scenarios: ScenarioLayers, comparison: Comparison
    ) -> None:
        super().__init__()
        self._canvas = workspace.iface.mapCanvas()
        self._scenarios, self._comparison = scenarios, comparison
        self._shown: Answer | None = None
        self._option_index = 0
        self.status = Text(is_bold=True)
        affected = tr(
            "Trips that change route, meet a new speed or have an end moved. Below them, the trips"
            " with no route left, which count in no other figure."
        )
        per_trip = tr("In all, and below it for each affected trip")
        self.options = FiguresTable(
            [
                (tr("Option"), tr("Select one to see its map and its streets")),
                (tr("Affected"), affected),
                (tr("Extra km"), f"{tr('Vehicle-km')}. {per_trip}"),
                (tr("Extra min"), f"{tr('Vehicle-minutes')}. {per_trip}"),
            ]
        )
        self.options.setAccessibleName(tr("Options"))
        self.moved = Text()
        self.moved.setToolTip(
            tr("Their way on to the real place is not in the extra km or minutes")
        )
        self.poor_fit = Text(is_bold=True)
        self.caption = Text()
        self.gains = _streets_table(tr("Gains most"))
        self.losses = _streets_table(tr("Loses most"))
        self.classes = FiguresTable(
            [
                (tr("Road class"), ""),
                (tr("Extra km"), tr("Vehicle-km, and below it those before the scenario")),
                (tr("Extra min"), tr("Vehicle-minutes")),
            ]
        )
        left_out = tr("With the scale fitted to the other streets' counts")
        self.counts = FiguresTable(
            [
                (tr("Count site"), tr("Click one to zoom to it")),
                (tr("Count"), ""),
                (tr("Model"), left_out),
                (tr("GEH"), f"{left_out}. {tr('Under 5 is a good fit.')}"),
            ]
        )
        self.notes_box = NotesBox()
        self.switches = QButtonGroup(self)
        self._views: list[QWidget] = []
        self._switch_row = row()
        self._switch_row.setSpacing(2)
        self._add_view(tr("Gains"), self.gains)
        self._add_view(tr("Losses"), self.losses)
        self._add_view(tr("Classes"), self.classes)
        self.fit = Text()
        self._add_view(tr("Counts"), self.fit, self.counts)
        self._add_view(tr("Notes"), self.notes_box)
        self._figures, self._details = QWidget(), QWidget()
        column(self._details, self._switch_row, *self._views).setContentsMargins(0, 0, 0, 0)
        parts = (self.options, self.moved, self.poor_fit, self.caption, self._details)
        column(self._figures, *parts).setContentsMargins(0, 0, 0, 0)
        column(self, self.status, self._figures).setContentsMargins(0, 0, 0, 0)
        self.options.currentCellChanged.connect(self._select)
        self.gains.cellClicked.connect(partial(self._zoom_to_street, "gains"))
        self.losses.cellClicked.connect(partial(self._zoom_to_street, "losses"))
        self.counts.cellClicked.connect(self._zoom_to_count)
        comparison.changed.connect(self._show)
        comparison.answered.connect(self._show_map)
        scenarios.chosen.connect(self._follow_choice)
        self.switches.buttons()[0].setChecked(True)
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous() and self._scenarios.current is not None:
            self._follow_choice()

    def _add_view(self, title: str, *parts: QWidget) -> None:
        view, switch = QWidget(), QToolButton(text=title, checkable=True)
        column(view, *parts).setContentsMargins(0, 0, 0, 0)
        view.hide()
        switch.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        switch.toggled.connect(view.setVisible)
        self._switch_row.addWidget(switch)
        self.switches.addButton(switch)
        self._views.append(view)

    @property
    def _option(self) -> Answer:
        return self._shown["options"][self._option_index] if self._shown else {}

    @property
    def _sites(self) -> Sequence[Row]:
        fit = self._shown and self._shown["counts"]
        return fit["sites"][:_MOST_COUNTS_LISTED] if fit else []

    def _show(self) -> None:
        answer = self._comparison.answer
        self.status.say(self._status())
        self._figures.setVisible(answer is not None)
        if answer is not self._shown:
            self._shown, self._option_index = answer, 0
            if answer is not None:
                self._fill(answer)
        elif answer is not None:
            self._list_options(answer)

    def _status(self) -> str:
        comparison = self._comparison
        if comparison.answer is None:
            return tr("Draw some changes, then press Compare.")
        options = zip(comparison.answer["options"], comparison.scenario_ids, strict=True)
        stale = [option["name"] for option, key in options if key in comparison.stale_ids]
        if len(stale) == len(comparison.scenario_ids):
            return tr("Out of date: the inputs have changed. Press Compare.")
        if stale:
            return tr("Out of date: {}. Press Compare.").format("; ".join(stale))
        if new := [each.name() for each in comparison.not_compared()]:
            return tr("Not compared yet: {}. Press Compare.").format("; ".join(new))
        return ""

    def _fill(self, answer: Answer) -> None:
        demand, fit = answer["demand"], answer["counts"]
        caption = tr("Figures are modelled, in {}. Congestion is not modelled.").format(
            demand["unit"]
        )
        self.moved.say(_moved_ends(answer["options"], fit), _rough_note(answer["options"], fit))
        self.poor_fit.say(_doubt_about(fit) if fit else "")
        self.caption.say(f"{demand['description']} {caption}")
        self.fit.say(
            fit["summary"]
            if fit
            else tr(
                "To scale the trips up to vehicles, choose a layer of traffic counts under Trips."
            )
        )
        if fit and len(fit["sites"]) > _MOST_COUNTS_LISTED:
            more = tr("The first {} are listed, and all are in the layer.")
            self.fit.say(fit["summary"], more.format(_MOST_COUNTS_LISTED))
        self.counts.fill([_count_cells(each) for each in self._sites])
        self._show_option(answer)

    def _show_option(self, answer: Answer) -> None:
        """That of the chosen scenario, if it was among the options."""
        scenario, compared = self._scenarios.current, self._comparison.scenario_ids
        if scenario is not None and scenario.id() in compared:
            self._option_index = compared.index(scenario.id())
        option = self._option
        self.gains.fill([_street_cells(each) for each in option["gains"]])
        self.losses.fill([_street_cells(each) for each in option["losses"]])
        self.classes.fill([_class_cells(each) for each in option["classes"]])
        self.notes_box.fill(answer, *option["notes"])
        self._list_options(answer)

    def _list_options(self, answer: Answer) -> None:
        """Each one that is out of date says so, and its details fade."""
        is_stale = [each in self._comparison.stale_ids for each in self._comparison.scenario_ids]
        rows = [_option_cells(each, answer["counts"]) for each in answer["options"]]
        if not all(is_stale):  # Otherwise the whole table fades.
            for cells in compress(rows, is_stale):
                cells[0] = tr("{} (out of date)").format(cells[0])
        with QSignalBlocker(self.options):
            self.options.fill(rows)
            self.options.selectRow(self._option_index)
        _fade(self._figures, all(is_stale))
        _fade(self._details, is_stale[self._option_index])

    def _select(self, index: int) -> None:
        if self._shown is not None and 0 <= index < len(self._shown["options"]):
            self._option_index = index
            self._show_map()

    def _show_map(self) -> None:
        """Choosing the option's scenario shows its changes and its map together."""
        scenario_id = self._comparison.scenario_ids[self._option_index]
        self._scenarios.choose(QgsProject.instance().mapLayer(scenario_id))
        result_layers.show_only(scenario_id)

    def _follow_choice(self) -> None:
        """The map shows with these figures. Elsewhere it would cover what she is doing."""
        scenario = self._scenarios.current
        result_layers.show_only(scenario.id() if scenario is not None and self.isVisible() else "")
        if self._shown is not None:
            self._show_option(self._shown)

    def _zoom_to_street(self, key: str, index: int) -> None:
        point_out(self._option[key][index]["lines"], self._canvas)

    def _zoom_to_count(self, index: int) -> None:
        if place := self._sites[index]["place"]:
            point_out([[place, place]], self._canvas)


def _fade(widget: QWidget, is_faded: bool) -> None:
    if (style := _FADED if is_faded else "") != widget.styleSheet():
        widget.setStyleSheet(style)


def _doubt_about(fit: Answer) -> str:
    """Empty if the scaled trips fit the counts."""
    if fit["share_good"] is None:
        return tr("Rough figures: counts on one street cannot test the scale.")
    if not fit["is_poor"]:
        return ""
    return tr(
        "Rough figures: the fit to the counts is poor. A typical count is missed by {:.0%}, and"
        " {:.0%} have a GEH below 5."
    ).format(fit["median_error"], fit["share_good"])


def _streets_table(title: str) -> FiguresTable:
    busiest = tr("Both directions together, where the street changes most")
    return FiguresTable(
        [
            (title, tr("Click a street to zoom to it")),
            (tr("Before"), busiest),
            (tr("After"), busiest),
            (tr("Change"), tr("As a share of the traffic before")),
        ]
    )


def _is_rough(trips: float, fit: Answer | None) -> bool:
    return fit is not None and round(trips) != 0 and trips < fit["rough_below"]


def _trips(trips: float, fit: Answer | None) -> str:
    return formats.rounded(trips) + ("*" if _is_rough(trips, fit) else "")


def _rough_note(options: Sequence[Answer], fit: Answer | None) -> str:
    keys = ("trips_affected", "trips_cut_off", "trips_moved")
    if fit is None or not any(_is_rough(each[key], fit) for each in options for key in keys):
        return ""
    return fit["rough_note"]


def _option_cells(option: Answer, fit: Answer | None) -> list[str]:
    def with_mean(key: str) -> str:
        total, mean = option[key], option[f"{key}_per_trip"]
        if mean is None:
            return formats.signed(total)
        return f"{formats.signed(total)}\n" + tr("{}/trip").format(formats.signed(mean))

    cut_off = tr("{} cut off").format(_trips(option["trips_cut_off"], fit))
    trips = f"{_trips(option['trips_affected'], fit)}\n{cut_off}"
    return [option["name"], trips, with_mean("extra_km"), with_mean("extra_minutes")]


def _moved_ends(options: Sequence[Answer], fit: Answer | None) -> str:
    moved = [
        tr("{} in “{}”").format(_trips(each["trips_moved"], fit), each["name"])
        for each in options
        if each["trips_moved"]
    ]
    if not moved:
        return tr("No trip has an end moved off a closed street.")
    return tr("Affected trips with an end moved off a closed street: {}.").format("; ".join(moved))


def _street_cells(street: Row) -> list[str]:
    percent = street["percent"]
    change = tr("new") if percent is None else formats.signed(round(percent)) + "%"
    return [
        street["name"],
        formats.rounded(street["before"]),
        formats.rounded(street["after"]),
        change,
    ]


def _class_cells(each: Row) -> list[str]:
    before = tr("on {}").format(formats.rounded(each["before_km"]))
    extra_km = f"{formats.signed(each['extra_km'])}\n{before}"
    return [each["name"], extra_km, formats.signed(each["extra_minutes"])]


def _count_cells(site: Row) -> list[str]:
    """With counts on only one street, none can be left out."""
    suffix = "" if site["geh_left_out"] is None else "_left_out"
    name = f"{site['site'] or site['row']}: {site['street']}"
    return [
        name if site["geh"] is not None else f"{name}. {site['reading']}",
        formats.rounded(site["count"]),
        formats.rounded(site["modelled" + suffix]),
        formats.number(site["geh" + suffix], 1),
    ]
