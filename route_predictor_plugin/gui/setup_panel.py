"""The offer to install the engine or, once there is one, a line that names its device."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFileDialog,
    QGridLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QToolButton,
    QWidget,
)

from ..bridge.installer.builds import PYPI, Build, builds
from ..bridge.installer.job import TORCH_UNREACHABLE, adopt, install
from ..bridge.installer.location import Receipt, find_engine, home
from ..bridge.messages import EngineError, tr
from ..bridge.tasks import Job, Jobs, Work, engine_work


class SetupPanel(QWidget):
    ready = pyqtSignal()  #: An engine can be used. It may be a different one than before.
    busy = pyqtSignal()  #: The engine is about to be replaced, so nothing may run on it.

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.is_ready = False
        self._is_open = False
        self._notice = ""
        self._jobs = Jobs(self)
        self._latest_job: Job | None = None
        self._builds: list[Build] = []
        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.change_button = QToolButton(text=tr("Engine…"), autoRaise=True, checkable=True)
        self.change_button.setToolTip(tr("Install the engine again, or use another Python"))
        self.build_box = QComboBox(accessibleName=tr("Build of the engine"))
        self.size_label = QLabel(wordWrap=True, toolTip=str(home()))
        self.install_button = QPushButton(tr("&Install"))
        self.own_button = QPushButton(tr("Use my own Python…"))
        self.progress_bar = QProgressBar()
        self.cancel_button = QPushButton(tr("Cancel"))
        self._lay_out()
        self._jobs.started.connect(self._follow)
        self.change_button.toggled.connect(self._show_controls)
        self.build_box.currentIndexChanged.connect(self._show_size)
        self.install_button.clicked.connect(lambda: self._install(self._build))
        self.own_button.clicked.connect(self._choose_python)
        self.cancel_button.clicked.connect(self._cancel)
        self._show_controls()
        # Open from the event loop, so that the dock has connected to `ready` by then.
        self._opening = QTimer(self, singleShot=True, timeout=self._open)
        self._opening.start()

    def shut_down(self) -> None:
        self._opening.stop()
        self._jobs.abandon()

    def use_python(self, python: Path) -> None:
        self._set_up(tr("Checking a Python for Route Predictor"), partial(adopt, python))

    @property
    def _build(self) -> Build:
        return self._builds[self.build_box.currentIndex()]

    def _lay_out(self) -> None:
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self.status, 0, 0, 1, 2)
        grid.addWidget(self.change_button, 0, 2, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.build_box, 1, 0, 1, 3)
        grid.addWidget(self.size_label, 2, 0, 1, 3)
        grid.addWidget(self.install_button, 3, 0)
        grid.addWidget(self.own_button, 3, 1, 1, 2)
        grid.addWidget(self.progress_bar, 4, 0, 1, 2)
        grid.addWidget(self.cancel_button, 4, 2)

    def _show_controls(self) -> None:
        is_working = self._jobs.is_running("set-up")
        is_wanted = not self.is_ready or self.change_button.isChecked()
        is_offering = self._is_open and is_wanted and not is_working
        if is_offering and not self._builds:  # Not sooner, as asking a GPU's driver is slow.
            self._builds = builds()
            self.build_box.addItems([build.title for build in self._builds])
        self.change_button.setVisible(self.is_ready)
        self.build_box.setVisible(is_offering and len(self._builds) > 1)
        for widget in (self.size_label, self.install_button, self.own_button):
            widget.setVisible(is_offering)
        for widget in (self.progress_bar, self.cancel_button):
            widget.setVisible(is_working)

    def _show_size(self) -> None:
        sizes = tr(
            "Installing downloads about {} GB, and takes {} GB in your QGIS profile. QGIS's own"
            " packages are left alone."
        )
        text = sizes.format(self._build.download_gb, self._build.disk_gb)
        self.size_label.setText(f"{self._build.note} {text}".strip())

    def _open(self) -> None:
        self._is_open = True
        receipt = Receipt.read()
        if receipt is not None and find_engine() is None:
            self._install(Build(receipt.torch, tr("As before")))
        else:
            self._look_for_engine()

    def _look_for_engine(self, notice: str = "") -> None:
        self._notice = notice
        self.is_ready = find_engine() is not None
        self.change_button.setChecked(False)
        self._show_controls()
        if not self.is_ready:
            need = tr("Route Predictor needs its engine: PyTorch and a few other libraries.")
            self.status.setText(notice or need)
            return
        self._say(tr("Looking for a GPU…"))
        work = engine_work("device", {})
        title = tr("Looking for a GPU")
        self._jobs.start(title, work, self._show_device, self._show_fault, topic="device")
        self.ready.emit()

    def _show_device(self, found: Mapping[str, str | None]) -> None:
        line = tr("Trains on: {}.").format(found["name"])
        self._say(f"{line} {found['problem'] or ''}")

    def _show_fault(self, error: EngineError) -> None:
        is_broken = error.kind != "Cancelled"
        self._say(error.message if is_broken else tr("The engine is ready."))
        self.change_button.setChecked(is_broken)

    def _say(self, text: str) -> None:
        self.status.setText(f"{self._notice} {text}".strip())

    def _choose_python(self) -> None:
        # A virtual environment's python is a link, and following it would leave the environment.
        path, _ = QFileDialog.getOpenFileName(
            self, tr("Choose a python program"), options=QFileDialog.Option.DontResolveSymlinks
        )
        if path:
            self.use_python(Path(path))

    def _install(self, build: Build) -> None:
        self._set_up(tr("Installing Route Predictor's engine"), partial(install, build))

    def _set_up(self, title: str, work: Work) -> None:
        self._jobs.abandon()
        self.is_ready = False
        self.busy.emit()
        self.status.setText(title)
        self.progress_bar.setValue(0)
        self._jobs.start(title, work, lambda _: self._look_for_engine(), self._fail, topic="set-up")
        self._show_controls()

    def _follow(self, job: Job) -> None:
        self._latest_job = job
        job.staged.connect(self._show_stage)

    def _cancel(self) -> None:
        if self._latest_job is not None and self._jobs.is_running("set-up"):
            self._latest_job.cancel()

    def _show_stage(self, stage: str, fraction: float) -> None:
        if self._jobs.is_running("set-up"):
            self.status.setText(stage)
            self.progress_bar.setValue(round(100 * fraction))

    def _fail(self, error: EngineError) -> None:
        self._look_for_engine("" if error.kind == "Cancelled" else error.message)
        backends = [build.backend for build in self._builds]
        if error.kind == TORCH_UNREACHABLE and PYPI in backends:
            self.build_box.setCurrentIndex(backends.index(PYPI))
