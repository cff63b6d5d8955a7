"""The running jobs, each with its stage, its progress and Cancel."""

from qgis.PyQt.QtWidgets import QProgressBar, QWidget

from ...bridge.messages import tr
from ...bridge.tasks import Job, Jobs
from .builders import Text, button, column, row


class JobRow(QWidget):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.stage = Text(job.description())
        self._bar = QProgressBar()
        self._bar.setRange(0, 0)
        self.cancel = button(tr("Cancel"), job.cancel)
        column(self, self.stage, row(self._bar, self.cancel)).setContentsMargins(6, 0, 6, 6)
        job.staged.connect(self._show)

    def _show(self, stage: str, fraction: float) -> None:
        self.stage.say(stage or self.stage.said)
        # A maximum of 0 gives Qt's busy indicator: a bar that stays at 0% would seem stuck.
        self._bar.setMaximum(100 if fraction else 0)
        self._bar.setValue(round(100 * fraction))


class JobList(QWidget):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.rows: dict[Job, JobRow] = {}
        column(self).setContentsMargins(0, 0, 0, 0)
        jobs.started.connect(self._add)
        jobs.ended.connect(self._remove)

    def _add(self, job: Job) -> None:
        self.rows[job] = JobRow(job)
        self.layout().addWidget(self.rows[job])

    def _remove(self, job: Job) -> None:
        ended = self.rows.pop(job)
        ended.hide()
        ended.deleteLater()
