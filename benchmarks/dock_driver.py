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
from typing import Any

import qgis.utils
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction

PLUGIN = "route_predictor_plugin"


class Driver:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.figures: dict[str, Any] = {}
        self.canvas = qgis.utils.iface.mapCanvas()
        self.stalls_ms: dict[str, dict[str, int]] = {}
        self.last_tick: dict[str, float] = {}
        self.phase = "opening the dock"
        self.drawn_at = self.received_at = self.answered_at = self.started_at = time.perf_counter()
        self.drawings = 0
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
        start, loop = time.perf_counter(), QEventLoop()
        poll = QTimer(timeout=lambda: loop.quit() if condition() else None)
        poll.start(2)
        loop.exec()
        poll.stop()
        return round(time.perf_counter() - start, 2)

    def is_idle(self) -> bool:
        workspace = self.dock.workspace
        is_busy = workspace.jobs.is_running() or self.canvas.isDrawing()
        return workspace.is_ready and workspace.engine.is_idle and not is_busy

    def rest(self, seconds: float = 0.05) -> None:
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() > end and self.is_idle())

    def run(self) -> None:
        self.load()
        if not self.plan["study"]:
            self.match_and_train()
        self.reopen()
        self.phase = "showing the matched routes"
        self.dock.data_page.layer_actions["matched"].trigger()
        self.rest(0.5)
        self.phase = "clicking"
        self.figures["click_to_drawn_ms"] = self.clicks()
        self.phase = "clicking with the road-use map"
        self.page.spread.switch.setChecked(True)
        self.figures["click_to_drawn_with_road_use_ms"] = self.clicks()
        self.phase = "dragging with the road-use map"
        self.figures["drawn_per_s_in_a_drag"] = self.drag()
        self.phase = "closing a road"
        self.figures["closure_ms"] = self.closures()
        self.phase = "showing the scores"
        self.dock.pages.setCurrentIndex(2)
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
        self.page.query.answered.connect(lambda: setattr(self, "answered_at", time.perf_counter()))
        self.dock.workspace.engine._answered.connect(
            lambda: setattr(self, "received_at", time.perf_counter()),
            Qt.ConnectionType.DirectConnection,
        )
        self.canvas.renderStarting.connect(lambda: setattr(self, "started_at", time.perf_counter()))
        self.canvas.mapCanvasRefreshed.connect(self.note_drawn)
        self.until(lambda: QgsApplication.taskManager().countActiveTasks() == 0 and self.is_idle())

    def note_drawn(self) -> None:
        if self.started_at > self.answered_at:
            self.drawn_at = time.perf_counter()
            self.drawings += 1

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
        self.until(lambda: self.page.query.prediction and self.drawn_at > self.answered_at)
        self.figures["open_to_first_route_s"] = round(time.perf_counter() - start, 2)
        self.figures["models"] = [each["model"] for each in self.page.query.prediction["routes"]]

    def pixel(self, place: Sequence[float]) -> QPoint:
        point = sys.modules[f"{PLUGIN}.gui.places"].point_of(place, self.canvas)
        pixel = self.canvas.getCoordinateTransform().transform(point)
        return QPoint(round(pixel.x()), round(pixel.y()))

    def click(self, place: Sequence[float]) -> tuple[float, float] | None:
        """The milliseconds until the map shows the routes, and QGIS's share of them."""
        where, start = self.pixel(place), time.perf_counter()
        QTest.mouseClick(self.canvas.viewport(), Qt.MouseButton.LeftButton, pos=where)
        query = self.page.query
        self.until(lambda: self.drawn_at > self.answered_at > start or self.has_failed())
        if query.prediction is None:
            return None
        return 1000 * (self.drawn_at - start), 1000 * (self.drawn_at - self.received_at)

    def has_failed(self) -> bool:
        return self.is_idle() and self.page.query.prediction is None

    def trip_ends(self, count: int) -> list[list[Any]]:
        """The ends of test trips are where users really start and stop."""
        workspace, found = self.dock.workspace, []
        trips = workspace.summary["test_trips"]
        for trip in random.Random(0).sample(trips, min(count, len(trips))):
            workspace.ask("predict_trip", {"trip": trip, "models": ["shortest"]}, found.append)
        west, south, east, north = workspace.summary["extent"]
        places = sys.modules[f"{PLUGIN}.gui.places"]
        places.bring_into_view([(west, south), (east, north)], self.canvas, always=True)
        self.rest(0.5)
        return [[each["origin"], each["destination"]] for each in found]

    def clicks(self) -> dict[str, float]:
        times_ms = []
        for origin, destination in self.trip_ends(self.plan["clicks"]):
            self.place([origin])
            times_ms.append(self.click(destination))
        return percentiles(times_ms)

    def drag(self) -> float:
        """Move the destination back along some routes, as a mouse does: 60 times a second."""
        query, drawings, seconds = self.page.query, 0, 0.0
        for ends in self.trip_ends(5):
            self.place(ends)
            if query.prediction is None:
                continue
            line = query.prediction["routes"][0]["line"]
            path = [line[-1 - step * len(line) // 180] for step in range(90)]
            start, before = time.perf_counter(), self.drawings
            for step, place in enumerate(path, 1):
                self.page.tool.moved.emit(1, place)
                self.until(lambda due=start + step / 60: time.perf_counter() > due)
            drawings += self.drawings - before
            seconds += time.perf_counter() - start
        return round(drawings / seconds, 1)

    def place(self, ends: Sequence[Sequence[float]]) -> None:
        self.page.query.clear()
        for end in ends:
            self.page.query.click(end)
        self.rest()

    def closures(self) -> dict[str, float]:
        times_ms = []
        self.page.closures.tool.start()
        for ends in self.trip_ends(8):
            self.page.closures.clear()
            self.place(ends)
            if self.page.query.prediction is not None:
                line = self.page.query.prediction["routes"][-1]["line"]
                times_ms.append(self.click(line[len(line) // 2]))
        return percentiles(times_ms)


def percentiles(times_ms: list[tuple[float, float] | None]) -> dict[str, float]:
    answered = [each for each in times_ms if each]
    figures = {"answered": len(answered)}
    for prefix, times in zip(("", "qgis_"), zip(*answered, strict=True), strict=True):
        cuts = statistics.quantiles(times, n=20, method="inclusive")
        figures |= {f"{prefix}p50": round(cuts[9]), f"{prefix}p95": round(cuts[18])}
    return figures


def main() -> None:
    sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.__stderr__)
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
