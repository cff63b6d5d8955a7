"""The half of `dock.py` that runs inside QGIS."""

import json
import os
import random
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import qgis.utils
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, QEventLoop, QObject, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction

PLUGIN = "route_predictor_plugin"
#: The longest wait while the engine has nothing to do. Past it, the benchmark stops with an error.
LONGEST_IDLE_WAIT_S = 120
MATRIX_ZONES = 200
JUNCTION_SCALE = 4000


class Screen(QObject):
    """Notes when the window first paints the latest answer's routes, and when all its layers."""

    def __init__(self, canvas: Any, answered: Any, early_routes: Any) -> None:
        super().__init__()
        self.early_routes = early_routes
        self.is_painting = self.has_painted_map = False
        self.routes_at = 0.0
        self.stage = "shown"
        self.shown_at = 0.0
        self.showings = 0
        answered.connect(self.await_painting)
        canvas.renderStarting.connect(lambda: self.advance("answered", "rendering"))
        canvas.renderComplete.connect(lambda: self.advance("rendering", "rendered"))
        canvas.viewport().installEventFilter(self)
        canvas.window().installEventFilter(self)

    def await_painting(self) -> None:
        self.stage, self.routes_at = "answered", 0.0

    def advance(self, before: str, after: str) -> None:
        if self.stage == before:
            self.stage = after

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The clock stops after the window's whole pass of painting, which includes the table."""
        if event.type() == QEvent.Type.Paint and not watched.isWindow():
            self.has_painted_map = True
        if event.type() != QEvent.Type.UpdateRequest or self.is_painting:
            return False
        self.is_painting, self.has_painted_map = True, False
        QgsApplication.sendEvent(watched, event)
        self.is_painting = False
        if self.has_painted_map and (self.stage == "rendered" or self.early_routes.isVisible()):
            self.routes_at = self.routes_at or time.perf_counter()
        if self.has_painted_map and self.stage == "rendered":
            self.stage, self.shown_at = "shown", time.perf_counter()
            self.showings += 1
        return True


class Driver:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.dock: Any = None
        self.figures: dict[str, Any] = {}
        self.canvas = qgis.utils.iface.mapCanvas()
        self.stalls_ms: dict[str, dict[str, int]] = {}
        self.last_tick: dict[str, float] = {}
        self.phase = "opening the dock"
        self.engine_s, self.sent_at = 0.0, 0.0
        self.pulse = QTimer(timeout=self.tick, timerType=Qt.TimerType.PreciseTimer)

    def tick(self) -> None:
        """By the clock, and in the main thread's CPU time, which other programs do not inflate."""
        now = {"wall": time.perf_counter(), "cpu": time.thread_time()}
        longest = self.stalls_ms.setdefault(self.phase, dict.fromkeys(now, 0))
        for clock, before in self.last_tick.items():
            longest[clock] = max(longest[clock], round(1000 * (now[clock] - before)))
        self.last_tick = now

    def until(self, condition: Callable[[], object]) -> float:
        """The seconds that it took."""
        start = busy_at = time.perf_counter()
        loop = QEventLoop()

        def check() -> None:
            nonlocal busy_at
            if condition():
                loop.quit()
            elif self.is_working():
                busy_at = time.perf_counter()
            elif time.perf_counter() > busy_at + LONGEST_IDLE_WAIT_S:
                raise TimeoutError(f"Waited in vain while {self.phase}: {condition.__code__}")

        poll = QTimer(timeout=check)
        poll.start(2)
        loop.exec()
        poll.stop()
        return round(time.perf_counter() - start, 2)

    def is_working(self) -> bool:
        workspace = self.dock and self.dock.workspace
        return bool(workspace and (workspace.jobs.is_running() or not workspace.engine.is_idle))

    def is_idle(self) -> bool:
        return self.dock.workspace.is_ready and not (self.is_working() or self.canvas.isDrawing())

    def rest(self, seconds: float = 0.05) -> None:
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() > end and self.is_idle())

    def run(self) -> None:
        self.load()
        if not self.plan["study"]:
            self.match_and_train()
        self.reopen()
        self.phase = "showing the matched routes"
        self.dock.data_page.show_matched()
        self.rest(0.5)
        self.phase = "clicking"
        self.figures["click_to_drawn_ms"] = self.clicks()
        self.phase = "clicking with the road-use map"
        self.page.road_use.switch.setChecked(True)
        self.figures["click_to_drawn_with_road_use_ms"] = self.clicks()
        self.phase = "dragging with the road-use map"
        self.figures["drawn_per_s_in_a_drag"] = self.drag()
        self.phase = "clicking roads and junctions"
        self.figures |= self.observed_clicks()
        self.phase = "making a matrix"
        self.figures |= self.matrix()
        self.phase = "closing a road"
        self.figures["closure_ms"] = self.closures()
        self.phase = "comparing a scenario"
        self.figures |= self.scenarios()
        self.phase = "showing the scores"
        self.dock.turn_to(self.dock.scores_page)
        self.figures["scores_s"] = self.until(self.is_idle)
        self.figures["longest_stall_ms"] = max(each["wall"] for each in self.stalls_ms.values())
        self.figures["stalls_ms"] = self.stalls_ms

    def load(self) -> None:
        qgis.utils.iface.mainWindow().resize(1600, 1000)
        for path in filter(None, (self.plan["roads"], self.plan["gps"])):
            if (layer := QgsVectorLayer(path, Path(path).name)).isSpatial():
                QgsProject.instance().addMapLayer(layer)
        sys.path.insert(0, str(Path(QgsApplication.qgisSettingsDirPath(), "python", "plugins")))
        qgis.utils.updateAvailablePlugins()
        start = time.perf_counter()
        if not (qgis.utils.loadPlugin(PLUGIN) and qgis.utils.startPlugin(PLUGIN)):
            raise RuntimeError("The plugin did not load.")
        self.figures["plugin_load_s"] = round(time.perf_counter() - start, 3)
        self.until(lambda: time.perf_counter() > start + 2 and not self.canvas.isDrawing())
        self.tick()
        self.pulse.start(5)
        plugin = qgis.utils.plugins[PLUGIN]
        qgis.utils.iface.mainWindow().findChild(QAction, "RoutePredictorAction").trigger()
        self.until(lambda: plugin.dock is not None and plugin.dock.isVisible())
        self.dock = plugin.dock
        self.page = self.dock.predict_page
        self.screen = Screen(self.canvas, self.page.query.answered, self.page.tool.early_routes)
        self.time_the_engine()
        self.until(lambda: QgsApplication.taskManager().countActiveTasks() == 0 and self.is_idle())

    def time_the_engine(self) -> None:
        """Add up the time from writing a request to reading its reply, which is not QGIS's."""

        def dumps(*given: Any, **options: Any) -> str:
            self.sent_at = time.perf_counter()
            return json.dumps(*given, **options)

        def loads(*given: Any, **options: Any) -> Any:
            now = time.perf_counter()
            self.engine_s, self.sent_at = self.engine_s + now - self.sent_at, now
            return json.loads(*given, **options)

        sys.modules[f"{PLUGIN}.bridge.process"].json = SimpleNamespace(dumps=dumps, loads=loads)

    def match_and_train(self) -> None:
        data, workspace = self.dock.data_page, self.dock.workspace
        for picker, path in ((data.inputs.roads, "roads"), (data.inputs.gps, "gps")):
            if picker.layer is None or picker.layer.source() != self.plan[path]:
                picker.set_path(self.plan[path])
        self.rest()
        if self.plan["status"]:
            status = data.inputs.settings.widget("status").lineEdit()
            status.selectAll()
            QTest.keyClicks(status, self.plan["status"])
        data.inputs.settings.widget("effort").setValue(self.plan["effort"])
        workspace.open(self.plan["folder"])
        for step in ("match", "train"):
            self.phase = f"{step}ing"
            data.steps[step].trigger()
            self.figures[f"{step}_s"] = self.until(lambda: not workspace.jobs.is_running("writing"))
            self.rest(1)
            if workspace.summary is None:
                raise RuntimeError(qgis.utils.iface.messageBar().currentItem().text())

    def reopen(self) -> None:
        """From a cold engine to a drawn route."""
        workspace = self.dock.workspace
        self.phase = "opening the study"
        workspace.open("")
        workspace.engine.stop()
        start = time.perf_counter()
        workspace.open(self.plan["folder"])
        self.until(lambda: workspace.summary or workspace.problem)
        self.dock.pages.setCurrentIndex(1)
        self.page.reference.next.click()
        self.until(lambda: self.page.query.prediction and self.screen.stage == "shown")
        self.figures["open_to_first_route_s"] = round(time.perf_counter() - start, 2)
        self.figures["models"] = [each["model"] for each in self.page.query.prediction["routes"]]

    def pixel(self, place: Sequence[float]) -> QPoint:
        point = sys.modules[f"{PLUGIN}.gui.map.places"].point_of(place, self.canvas)
        pixel = self.canvas.getCoordinateTransform().transform(point)
        return QPoint(round(pixel.x()), round(pixel.y()))

    def click(self, place: Sequence[float]) -> dict[str, float] | None:
        """Seconds until the routes and their table show, QGIS's share, and until all layers do."""
        where, start, self.engine_s = self.pixel(place), time.perf_counter(), 0.0
        QTest.mouseClick(self.canvas.viewport(), Qt.MouseButton.LeftButton, pos=where)
        query = self.page.query
        self.until(
            lambda: self.is_idle() and (self.screen.stage == "shown" or not query.prediction)
        )
        if query.prediction is None or self.screen.shown_at < start:
            return None
        routes_s, layers_s = self.screen.routes_at - start, self.screen.shown_at - start
        return {"": routes_s, "qgis_": routes_s - self.engine_s, "all_layers_": layers_s}

    def trip_ends(self, count: int) -> list[list[Any]]:
        """The ends of test trips are where users really start and stop."""
        workspace, found = self.dock.workspace, []
        trips = workspace.summary["test_trips"]
        for trip in random.Random(0).sample(trips, min(count, len(trips))):
            workspace.ask("predict_trip", {"trip": trip, "models": ["shortest"]}, found.append)
        west, south, east, north = workspace.summary["extent"]
        places = sys.modules[f"{PLUGIN}.gui.map.places"]
        places.bring_into_view([(west, south), (east, north)], self.canvas, always=True)
        self.rest(0.5)
        return [[each["origin"], each["destination"]] for each in found]

    def clicks(self) -> dict[str, float]:
        times_s = []
        for origin, destination in self.trip_ends(self.plan["clicks"]):
            self.place([origin])
            times_s.append(self.click(destination))
        return percentiles(times_s)

    def drag(self) -> float:
        """Move the destination back along some routes, as a mouse does: 60 times a second."""
        query, drawings, seconds = self.page.query, 0, 0.0
        for ends in self.trip_ends(5):
            self.place(ends)
            if query.prediction is None:
                continue
            line = query.prediction["routes"][0]["line"]
            path = [line[-1 - step * len(line) // 180] for step in range(90)]
            start, before = time.perf_counter(), self.screen.showings
            for step, place in enumerate(path, 1):
                self.page.tool.moved.emit(1, place)
                self.until(lambda due=start + step / 60: time.perf_counter() > due)
            drawings += self.screen.showings - before
            seconds += time.perf_counter() - start
        return round(drawings / seconds, 1)

    def place(self, ends: Sequence[Sequence[float]]) -> None:
        self.page.query.clear()
        for end in ends:
            self.page.query.click(end)
        self.until(self.is_idle)
        self.rest()

    def observed_clicks(self) -> dict[str, dict[str, float]]:
        """From a click on the Traffic page to the drawn map, halfway along predicted routes."""
        page, places, figures = self.dock.traffic_page, [], {}
        for ends in self.trip_ends(self.plan["clicks"]):
            self.place(ends)
            if self.page.query.prediction is not None:
                line = self.page.query.prediction["routes"][-1]["line"]
                places.append(line[len(line) // 2])
        self.page.query.clear()
        self.dock.turn_to(page)
        whole_city = self.canvas.extent()
        for name in ("road", "junction", "catchment"):
            box = getattr(page, name)
            page.tabs.setCurrentWidget(box)
            box.answered.connect(self.screen.await_painting)
            times_s = []
            for place in places:
                if box is page.junction:  # From afar a click zooms, which times the other layers.
                    self.look_closely_at(place)
                self.rest()
                where, start, self.engine_s = self.pixel(place), time.perf_counter(), 0.0
                QTest.mouseClick(self.canvas.viewport(), Qt.MouseButton.LeftButton, pos=where)
                self.until(
                    lambda box=box: (
                        self.is_idle() and (self.screen.stage == "shown" or not box.answer)
                    )
                )
                if box.answer and self.screen.shown_at > start:
                    drawn_s = self.screen.shown_at - start
                    times_s.append({"": drawn_s, "qgis_": drawn_s - self.engine_s})
            figures[f"{name}_click_to_drawn_ms"] = percentiles(times_s)
            box.click(None)
            self.canvas.setExtent(whole_city)
            self.canvas.refresh()
        self.dock.turn_to(self.page)
        return figures

    def look_closely_at(self, place: Sequence[float]) -> None:
        self.canvas.setCenter(sys.modules[f"{PLUGIN}.gui.map.places"].point_of(place, self.canvas))
        self.canvas.zoomScale(JUNCTION_SCALE)

    def matrix(self) -> dict[str, float]:
        """From the button to the table in the project, between the ends of test trips."""
        page, zones = self.dock.traffic_page, Path(self.plan["folder"]).with_name("zones.geojson")
        features = [
            {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": end}}
            for ends in self.trip_ends(MATRIX_ZONES // 2)
            for end in ends
        ]
        zones.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        self.dock.turn_to(page)
        page.tabs.setCurrentWidget(page.matrix)
        page.matrix.zones.set_path(str(zones))
        self.rest()
        page.matrix.run_button.click()
        matrix_s = self.until(self.is_idle)
        if page.matrix.state()["result"] is None:
            raise RuntimeError(qgis.utils.iface.messageBar().currentItem().text())
        self.dock.turn_to(self.page)
        return {"matrix_zones": len(features), "matrix_s": matrix_s}

    def closures(self) -> dict[str, float]:
        times_s = []
        self.dock.scenarios_page.tool_box.close_road.start()
        for ends in self.trip_ends(8):
            self.dock.scenarios.undo()
            self.place(ends)
            if self.page.query.prediction is not None:
                line = self.page.query.prediction["routes"][-1]["line"]
                times_s.append(self.click(line[len(line) // 2]))
        return percentiles(times_s)

    def scenarios(self) -> dict[str, float]:
        """From Compare to the drawn map, over all the study's trips, for one closed street each."""
        page, scenarios = self.dock.scenarios_page, self.dock.scenarios
        self.dock.turn_to(page)
        page.comparison.answered.connect(self.screen.await_painting)
        prepare_s, times_s = self.until(self.is_idle), []
        for ends in self.trip_ends(5):
            scenarios.undo()
            self.place(ends)
            if self.page.query.prediction is None:
                continue
            line = self.page.query.prediction["routes"][-1]["line"]
            self.page.query.clear()
            page.tool_box.close_road.clicked.emit(line[len(line) // 2])
            self.rest()
            start, before = time.perf_counter(), page.comparison.answer
            page.run_button.click()
            self.until(lambda: not page.comparison.is_running)
            if page.comparison.answer is before:
                raise RuntimeError(qgis.utils.iface.messageBar().currentItem().text())
            self.until(lambda: self.screen.stage == "shown")
            times_s.append(round(self.screen.shown_at - start, 2))
        return {
            "scenario_preparation_s": prepare_s,
            "scenario_to_drawn_s": statistics.median(times_s),
            "slowest_scenario_s": max(times_s),
        }


def percentiles(times_s: list[dict[str, float] | None]) -> dict[str, float]:
    answered = [each for each in times_s if each]
    figures = {"answered": len(answered)}
    for prefix in answered[0]:
        times_ms = [1000 * each[prefix] for each in answered]
        cuts = statistics.quantiles(times_ms, n=20, method="inclusive")
        figures |= {f"{prefix}p50": round(cuts[9]), f"{prefix}p95": round(cuts[18])}
    return figures


def give_up(*error: Any) -> None:
    """After an error in a slot, the driver could wait for ever."""
    traceback.print_exception(*error, file=sys.__stderr__)
    os._exit(1)


def main() -> None:
    sys.excepthook = give_up
    driver = Driver(json.loads(os.environ["DOCK_BENCHMARK"]))
    try:
        driver.run()
        Path(driver.plan["result"]).write_text(json.dumps(driver.figures, indent=2))
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        qgis.utils.unloadPlugin(PLUGIN)
        os._exit(0)


QTimer.singleShot(0, main)
