"""The trip that the user is asking about, and the engine's latest answer."""

from collections.abc import Mapping
from typing import Any

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...bridge.messages import EngineError
from ..map.places import Line, Place
from ..scenarios.scenario_layers import ScenarioLayers
from ..workspace import Workspace

_TOPIC = "query"


class Query(QObject):
    asked = pyqtSignal()
    answered = pyqtSignal()  #: At most one of `start`, `prediction` and `problem` is now set.

    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers) -> None:
        super().__init__(workspace)
        self._workspace, self._scenarios = workspace, scenarios
        self._latest = 0  #: The number of the last question asked.
        self.places: list[Place] = []  #: The origin, any stops, then the destination.
        self.trip: str | None = None  #: A test trip, which then sets the ends, time and driver.
        self.line: Line | None = None  #: The user's own route, to score against.
        self.at: str | None = None
        self.driver: str | None = None
        self.wants_road_use = False
        self.start: dict[str, Any] | None = None
        self.prediction: dict[str, Any] | None = None
        self.problem = ""
        self.is_waiting = False  #: Whether the last question has yet to be answered.
        scenarios.changed.connect(self.ask)

    @property
    def has_scenario(self) -> bool:
        return self._scenarios.changes() is not None

    @property
    def keeps_scenario_layers(self) -> bool:
        """Also without a study: it may be about to open, and a print layout may refer to them."""
        return self.has_scenario or self._workspace.summary is None

    def state(self) -> dict[str, Any]:
        """The question, as a project saves it."""
        return {
            "ends": self.places,
            "trip": self.trip,
            "line": self.line,
            "at": self.at,
            "driver": self.driver,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go back to a saved question, without asking it yet."""
        summary = self._workspace.summary
        self.places, self.line = state.get("ends", []), state.get("line")
        self.at, self.driver = state.get("at"), state.get("driver")
        # After more GPS is added, it may no longer be a scored test trip. Its markers remain.
        is_test_trip = summary is not None and state.get("trip") in summary["test_trips"]
        self.trip = state["trip"] if is_test_trip else None

    def snapped_places(self) -> list[Place]:
        """The places as the engine moved them onto the roads, if it has answered."""
        if self.prediction is not None:
            answer = self.prediction
            return [answer["origin"], *answer["via"], answer["destination"]]
        return [self.start["place"]] if self.start is not None else self.places

    def click(self, place: Place) -> None:
        """The second click is the destination, and the third starts another trip."""
        if len(self.places) != 1:
            self._workspace.engine.forget(_TOPIC)
        self._set_places([*self.places, place] if len(self.places) == 1 else [place])

    def move(self, index: int, place: Place) -> None:
        self._set_places([*self.places[:index], place, *self.places[index + 1 :]])

    def insert_stop(self, index: int, place: Place) -> None:
        self._set_places([*self.places[:index], place, *self.places[index:]])

    def add_stop(self, place: Place) -> None:
        """As the last stop before the destination."""
        if len(self.places) >= 2:
            self.insert_stop(len(self.places) - 1, place)

    def remove_stop(self, index: int) -> None:
        self._set_places([*self.places[:index], *self.places[index + 1 :]])

    def swap(self) -> None:
        self._set_places(self.places[::-1])

    def clear(self) -> None:
        self._set_places([])

    def open_trip(self, trip: str) -> None:
        self.places, self.trip, self.line = [], trip, None
        self.ask()

    def use_line(self, line: Line) -> None:
        self.places, self.trip, self.line = [line[0], line[-1]], None, line
        self.ask()

    def set_departure(self, at: str | None, driver: str | None) -> None:
        if (at, driver) != (self.at, self.driver):
            self.at, self.driver, self.trip = at, driver, None
            self.ask()

    def ask(self) -> None:
        self._latest += 1
        number = self._latest
        self.is_waiting = self._workspace.summary is not None and bool(self.trip or self.places)
        if not self.is_waiting:
            self.asked.emit()
            self._workspace.engine.forget(_TOPIC)
            self._answer(number)
            return
        verb, arguments = self._question()
        kind = "start" if verb == "start" else "prediction"
        self._workspace.ask(
            verb,
            arguments,
            lambda result: self._answer(number, **{kind: result}),
            lambda error: self._answer(number, error=error),
            topic=_TOPIC,
        )
        self.asked.emit()
        self.start = None  # Freeing its many lines is slow, so do it while the engine works.

    def _set_places(self, places: list[Place]) -> None:
        self.places, self.trip, self.line = places, None, None
        self.ask()

    def _question(self) -> tuple[str, Mapping[str, Any]]:
        needs_road_use = self._workspace.has_route_choice and (
            self.wants_road_use or self.has_scenario
        )
        # A test trip was driven on today's roads. In a scenario, it only supplies the question.
        if self.trip is not None and not (self.has_scenario and self.places):
            return "predict_trip", {
                "trip": self.trip,
                "spread": needs_road_use and not self.has_scenario,
            }
        if len(self.places) == 1:
            return "start", {"place": self.places[0]}
        return "predict", {
            "origin": self.places[0],
            "via": self.places[1:-1],
            "destination": self.places[-1],
            "at": self.at,
            "driver": self.driver,
            "scenario": self._scenarios.changes(),
            "line": self.line,
            "spread": needs_road_use,
        }

    def _answer(
        self,
        number: int,
        start: dict[str, Any] | None = None,
        prediction: dict[str, Any] | None = None,
        error: EngineError | None = None,
    ) -> None:
        if number != self._latest and self._workspace.iface.mapCanvas().isDrawing():
            # Each answer restarts the rendering, so during a quick drag none would ever finish.
            return
        if number == self._latest and prediction is not None and not self.places:
            # Only a test trip is asked about without places. Take them, and the rest, from it.
            self.places = [prediction["origin"], prediction["destination"]]
            self.at, self.driver = prediction["at"], prediction["driver"]
            if self.has_scenario:
                self.ask()
                return
        self.start, self.prediction = start, prediction
        self.problem = error.message if error else ""
        self.is_waiting = number != self._latest
        if not self.is_waiting and error is not None and len(self.places) == 1:
            self.places = []  # The next click tries another origin.
        self.answered.emit()
