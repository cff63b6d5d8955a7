"""The Scores page: every model against the test trips, and which of them to trust."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import EngineError, tr
from ...bridge.tasks import engine_work
from ..map import symbols
from ..widgets import dialogs, formats
from ..widgets.builders import Text, button, column, group, row
from ..widgets.charts import Chart, Series
from ..widgets.table import FiguresTable
from ..workspace import Workspace
from .learned import LearnedCosts

_SCORING = "scoring"
_MEASURES = ("f1", "precision", "recall")
_FORMATS = {".html": "HTML", ".csv": "CSV"}


class ScoresPage(QWidget):
    def __init__(self, workspace: Workspace, pick_trip: Callable[[], None]) -> None:
        super().__init__()
        self._workspace = workspace
        self._stamp = ""  #: Of the study that is scored, or being scored.
        self.card: dict[str, Any] | None = None
        self.verdict = Text(is_bold=True)
        self.skipped, self.notes = Text(), Text()
        interval = tr("From two places, by length, from 0 to 100, with its 95% interval below")
        self.table = FiguresTable(
            [
                (tr("Model"), tr("Select a model for its details")),
                (tr("F1"), interval),
                (tr("Precision"), interval),
                (tr("Recall"), interval),
            ]
        )
        given = tr("By length, from 0 to 100, given each trip's first and last directed road")
        self.from_roads = FiguresTable(
            [(tr("Model"), ""), (tr("F1"), given), (tr("Precision"), given), (tr("Recall"), given)]
        )
        paired = tr("F1 minus the best model's on the same trips, with its 95% interval below")
        self.differences = FiguresTable(
            [(tr("Model"), ""), (tr("F1 gap"), paired), (tr("Result"), "")]
        )
        self.caption, self.details, self.majority, self.more_trips = Text(), Text(), Text(), Text()
        self.learning_curve = Chart(tr("What more trips would bring"))
        self.learned = LearnedCosts()
        self.charts = {
            "length": Chart(tr("F1 by trip length")),
            "popularity": Chart(tr("F1 by popularity of origin and destination")),
            "novelty": Chart(tr("F1 on pairs seen in training, and new ones")),
        }
        self.curve = Chart(tr("Loss by training step"))
        self.histogram = Chart(tr("BR²: hours between uses of the same road"))
        tip = tr("Show each test trip's score, and click one to open it in Predict")
        self.map_button = button(tr("Show on the map"), pick_trip, tip)
        self.export_button = button(tr("E&xport…"), self._export, "", "/mActionFileSaveAs.svg")
        self._learned_box = group(tr("Learned costs"), self.learned)
        self._notes_box = group(tr("Training notes"), self.notes)
        papers = tr("The papers give each model the first and last directed road, which is easier.")
        self._results = QWidget()
        column(
            self._results,
            *(self.table, self.caption, self.details),
            row(self.map_button, self.export_button),
            *(self.learning_curve, self.more_trips),
            group(tr("From two roads"), Text(papers), self.from_roads),
            *(self._learned_box, self._notes_box),
            group(tr("Against the best"), self.differences),
            group(tr("Charts"), *self.charts.values(), self.curve, self.histogram, self.majority),
        ).setContentsMargins(0, 0, 0, 0)
        column(self, self.verdict, self.skipped, self._results).addStretch()
        self.table.currentCellChanged.connect(self._show_details)
        workspace.replaced.connect(self._clear)
        workspace.changed.connect(self._score)

    def showEvent(self, event: object) -> None:
        self._score()

    def _clear(self) -> None:
        self._workspace.jobs.abandon(_SCORING)
        self._stamp, self.card = "", None
        self._results.hide()
        self.skipped.say()
        self.verdict.say(tr("There is no study yet. Match and train on the Data page."))

    def _score(self) -> None:
        """Only while the page is shown, and only once for each state of the study."""
        workspace = self._workspace
        if not (self.isVisible() and workspace.is_ready) or workspace.stamp == self._stamp:
            return
        workspace.jobs.abandon(_SCORING)
        self._stamp = workspace.stamp
        if workspace.summary and not workspace.summary["test_trips"]:
            self._show_no_test_trips(workspace.summary["skipped"])
            return
        if self.card is None:
            self.verdict.say(tr("Scoring…"))
        work = engine_work("evaluate", {"study": workspace.folder})
        workspace.jobs.start(
            tr("Scoring"), work, self.show_card, self._show_problem, topic=_SCORING
        )

    def _show_no_test_trips(self, skipped: list[str]) -> None:
        self.card = None
        self._results.hide()
        self.verdict.say(
            tr("There are no scores yet, as this study has no test trips."),
            tr(
                "You can already predict routes. Add GPS on the Data page, and one trip in five is"
                " set aside to show how good they are."
            ),
        )
        self.skipped.say(*skipped)

    def _show_problem(self, error: EngineError) -> None:
        self._clear()
        self.verdict.say(error.message)

    def show_card(self, card: dict[str, Any]) -> None:
        ranking = sorted(
            card["models"], key=lambda name: -card["models"][name]["from_places"]["f1"]
        )
        self.card = card = card | {"models": {name: card["models"][name] for name in ranking}}
        models, best = card["models"], card["best"]
        self.verdict.say(card["verdict"])
        self.skipped.say(*card["skipped"])
        # Without validation trips, the engine's `best` is merely the first model.
        starred = best if models[best]["validation_f1"] is not None else None
        rows = [_score_row(scores, is_best=name == starred) for name, scores in models.items()]
        self.table.fill(rows, [*map(symbols.swatch, models)])
        self.from_roads.fill(
            [*map(_from_roads_row, models.values())], [*map(symbols.swatch, models)]
        )
        caption = tr(
            "What a click gets: means over {} test trips from two places, with 95% intervals."
        )
        if starred:
            caption += " " + tr("★ did best on the validation trips.")
        self.caption.say(caption.format(formats.count(card["test_trips"])))
        rivals = {name: each for name, each in models.items() if each["against_best"]}
        self.differences.fill(
            [*map(_difference_row, rivals.values())], [*map(symbols.swatch, rivals)]
        )
        _plot_learning_curve(self.learning_curve, card["learning_curve"])
        self.more_trips.say(_more_trips_text(card["learning_curve"]))
        for name, chart in self.charts.items():
            _plot_groups(chart, name, card)
        _plot_histogram(self.histogram, card["time_differences"])
        self.majority.say(_majority_text(card["majority_route"]))
        self._results.show()
        self.table.selectRow(ranking.index(best))
        self._show_details()

    def _show_details(self) -> None:
        if self.card is None or self.table.currentRow() < 0:
            return
        scores = list(self.card["models"].values())[self.table.currentRow()]
        self.details.say(_details_text(scores))
        self.notes.say(*scores["notes"])
        self._notes_box.setVisible(bool(scores["notes"]))
        # If the selected model has no costs or no losses, show those of the best model that has.
        with_costs = (each for each in (scores, *self.card["models"].values()) if each["learned"])
        learner = next(with_costs, scores)
        self.learned.fill(learner["title"], learner["learned"])
        self._learned_box.setVisible(bool(learner["learned"]))
        with_curves = (each for each in (scores, *self.card["models"].values()) if each["curve"])
        self._plot_curve(next(with_curves, scores))

    def _plot_curve(self, scores: Mapping[str, Any]) -> None:
        curve = scores["curve"]
        self.curve.title = tr("{}: loss by training step").format(scores["title"])
        sides = (
            ("train", tr("Training"), symbols.SKY),
            ("validation", tr("Validation"), symbols.VERMILION),
        )
        self.curve.plot(
            [formats.count(point["step"]) for point in curve],
            [
                Series(title, colour, [point.get(side) for point in curve], is_line=True)
                for side, title, colour in sides
            ],
        )

    def _export(self) -> None:
        if path := dialogs.file_to_write(self, tr("Export the scores"), "scores", _FORMATS):
            self._workspace.save("report", {"study": self._workspace.folder}, path)


def _score_row(scores: Mapping[str, Any], *, is_best: bool) -> list[str]:
    means, intervals = scores["from_places"], scores["from_places_intervals"]
    numbers = [formats.points(means[name], intervals[name]) for name in _MEASURES]
    return [scores["title"] + (" ★" if is_best else ""), *numbers]


def _from_roads_row(scores: Mapping[str, Any]) -> list[str]:
    return [scores["title"], *(formats.points(scores[name]) for name in _MEASURES)]


def _difference_row(scores: Mapping[str, Any]) -> list[str]:
    difference = scores["against_best"]
    interval = tr("{} to {}").format(*map(formats.signed_points, difference["interval"]))
    results = {
        "better": tr("better"),
        "worse": tr("worse"),
        "tie": tr("a tie"),
        "too few trips": tr("too few trips"),
    }
    figure = f"{formats.signed_points(difference['f1'])}\n{interval}"
    return [scores["title"], figure, results[difference["result"]]]


def _details_text(scores: Mapping[str, Any]) -> str:
    text = tr(
        "{} from two roads, the papers' way: F1 is {}, or {} by count of roads, or {} without the"
        " two end roads."
    ).format(
        scores["title"],
        *(
            formats.points(each["f1"])
            for each in (scores, scores["by_count"], scores["without_ends"])
        ),
    )
    if scores["arrived"] < 1:
        text += " " + tr("{} of its routes arrive; the mean distance left is {} m.").format(
            formats.percent(scores["arrived"]), formats.number(scores["distance_left_m"])
        )
    if scores["validation_f1"] is not None:
        text += " " + tr("From two places on the validation trips, F1 is {}.").format(
            formats.points(scores["validation_f1"])
        )
    if scores["training_s"]:
        training = formats.number(scores["training_s"], 1), scores["device"]
        text += " " + tr("It trained in {} s on {}.").format(*training)
    return text


def _plot_learning_curve(chart: Chart, points: Sequence[Mapping[str, float]]) -> None:
    title = tr("Route choice's F1 on validation, by training trips")
    f1 = [100 * point["f1"] for point in points]
    series = Series(title, symbols.model_pen("choice")[0], f1, is_line=True)
    chart.plot([formats.count(point["trips"]) for point in points], [series])


def _more_trips_text(points: Sequence[Mapping[str, float]]) -> str:
    if not points:
        return ""
    fewer, most = points[-2:]
    return tr(
        "Going from {} to {} training trips changed F1 by {} points. While the line still rises,"
        " more GPS is likely to help."
    ).format(
        formats.count(fewer["trips"]),
        formats.count(most["trips"]),
        formats.signed_points(most["f1"] - fewer["f1"]),
    )


def _plot_groups(chart: Chart, name: str, card: Mapping[str, Any]) -> None:
    labels = [f"{label}\n({trips})" for label, trips in card["groups"].get(name, {}).items()]
    series = [
        Series(
            scores["title"],
            symbols.model_pen(model)[0],
            [None if f1 is None else 100 * f1 for f1 in scores["groups"].get(name, [])],
        )
        for model, scores in card["models"].items()
    ]
    chart.plot(labels, series)


def _plot_histogram(chart: Chart, histogram: Mapping[str, list[float]]) -> None:
    series = [
        Series(tr("Observed"), symbols.GREEN, histogram.get("observed", [])),
        Series(tr("Fitted"), symbols.VERMILION, histogram.get("fitted", []), is_line=True),
    ]
    chart.plot([formats.count(hours) for hours in histogram.get("hours", [])], series)


def _majority_text(shares: Mapping[str, float]) -> str:
    sentence = tr("For {} of repeated pairs, the commonest route takes at most {} of the trips.")
    return "\n".join(
        sentence.format(formats.percent(share), formats.percent(float(limit)))
        for limit, share in shares.items()
        if float(limit) < 1
    )
