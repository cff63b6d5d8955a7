"""Runs inside QGIS: takes the steps from its event loop, and watches for faults."""

import faulthandler
import json
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

from qgis import utils
from qgis.core import QgsApplication, QgsProject, QgsSettings
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QDesktopServices

from . import controls, steps

PLUGIN = "route_predictor_plugin"
#: A step that takes longer has hung. The first use of each kernel compiles it.
HANG_S = 600

_session = None


def start(scratch, *, steps, seed):
    global _session
    faulthandler.enable(sys.__stderr__)
    _session = Session(Path(scratch), steps, seed)


class Session:
    """A step that is a generator yields to the event loop until it is done."""

    def __init__(self, scratch, step_count, seed):
        self.scratch = scratch
        self.extent = json.loads((scratch / "extent.json").read_text())
        self.iface = utils.iface
        self.window, self.canvas = self.iface.mainWindow(), self.iface.mapCanvas()
        self.random = Random(seed)
        self.reached = Counter()
        self.uses = Counter()
        self.faults = []
        self.number = 0
        self._log = (scratch / "steps.txt").open("w", buffering=1, encoding="utf-8")
        self._messages = (scratch / "log.txt").open("w", buffering=1, encoding="utf-8")
        self._began = time.monotonic()
        self._watched_dock = None
        self._walk = self._take_steps(step_count, seed)
        self._next = QTimer(singleShot=True, interval=2, timeout=self._advance)
        self._next.start()
        # A dialog runs an event loop of its own, inside the step that opened it.
        self._answerer = QTimer(interval=15, timeout=self._answer_soon)
        self._answerer.start()
        QDesktopServices.openUrl = lambda url: self.note("open the report")
        QgsApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)

    @property
    def dock(self):
        """None until it is first opened, and again after the plugin is reloaded."""
        return utils.plugins[PLUGIN].dock

    def note(self, text):
        """Written before the deed, so that it survives a crash."""
        print(f"{self.number} ({time.monotonic() - self._began:.1f} s): {text}", file=self._log)

    def _answer_soon(self):
        """From a new timer each time, since an answer can open a further dialog and wait for it."""
        QTimer.singleShot(0, lambda: controls.answer_dialog(self))

    def _advance(self):
        try:
            if not controls.open_dialog():
                next(self._walk)
        except StopIteration:
            return
        except Exception:
            self.faults.append(traceback.format_exc())
            self._walk = self._quit()
        self._next.start()

    def _take_steps(self, step_count, seed):
        self._watch_qgis()
        self.window.setGeometry(0, 0, *steps.SCREEN)
        for self.number, step in enumerate(steps.plan(step_count, Random(seed)), 1):
            faulthandler.dump_traceback_later(HANG_S, exit=True, file=sys.__stderr__)
            self.random = Random(f"{seed} {self.number}")
            for each in (steps.recover, step):
                self._watch_dock()
                yield from each(self) or ()
            yield
            if self.faults:
                break
        self.reached["steps"] = self.number
        yield from self._quit()

    def _quit(self):
        self.note("quit")
        faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
        QgsApplication.taskManager().cancelAll()
        while QgsApplication.taskManager().countActiveTasks():
            yield
        # Otherwise QGIS asks whether to save, and a random answer could keep it open.
        QgsSettings().setValue("askToSaveMemoryLayers", False, QgsSettings.Section.App)
        for layer in QgsProject.instance().mapLayers().values():
            layer.rollBack()
        QgsProject.instance().setDirty(False)
        self.reached["seconds"] = round(time.monotonic() - self._began)
        self._write_result()
        self.iface.actionExit().trigger()

    def _write_result(self):
        result = {"reached": self.reached, "faults": self.faults}
        (self.scratch / "result.json").write_text(json.dumps(result))

    def _fault(self, text):
        self.faults.append(f"At step {self.number}: {text}")
        self._write_result()

    def _watch_qgis(self):
        def raised(kind, error, stack):
            self._fault("".join(traceback.format_exception(kind, error, stack)))

        def raised_elsewhere(event):
            raised(event.exc_type, event.exc_value, event.exc_traceback)

        def logged(text, *unused):
            print(f"{self.number}: {text}", file=self._messages)
            if "Traceback (most recent call last)" in text:
                self._fault(text)

        sys.excepthook = raised
        sys.unraisablehook = threading.excepthook = raised_elsewhere
        QgsApplication.messageLog().messageReceived.connect(logged)

    def _watch_dock(self):
        """Count what a new dock achieves, and catch the errors that are not the user's."""
        dock = self.dock
        if dock is None or dock is self._watched_dock:
            return
        self._watched_dock = dock
        error_class = sys.modules[f"{PLUGIN}.bridge.messages"].EngineError
        initialise = error_class.__init__

        def watched(error, *arguments, **keywords):
            initialise(error, *arguments, **keywords)
            if error.kind in ("Bug", "Died"):
                self._fault(error.message)

        def answered():
            query = dock.predict_page.query
            if query.prediction is not None and dock.predict_page.readout.table.isVisible():
                self.reached["predictions drawn"] += 1
                self.reached["predictions with stops"] += bool(query.prediction["via"])
            elif query.problem:
                self.reached["predictions refused"] += 1

        def ended(job):
            if not isinstance(job.outcome, Exception):
                self.reached["jobs finished"] += 1
                self.reached[f"jobs finished: {job.description().partition(':')[0]}"] += 1
            elif job.outcome.kind == "Cancelled":
                self.reached["jobs cancelled"] += 1
            else:
                self.reached["jobs refused"] += 1

        error_class.__init__ = watched
        dock.predict_page.query.answered.connect(answered)
        dock.workspace.jobs.ended.connect(ended)
