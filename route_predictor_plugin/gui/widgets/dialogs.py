"""The questions that the dock asks."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from qgis.core import QgsProject, QgsSettings
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from ...bridge.messages import TITLE, tr

_LAST_FOLDER = "route_predictor/last_folder"


def choose(parent: QWidget, question: str, answers: Sequence[str]) -> int | None:
    """The index of the answer, or None for Cancel. Enter cancels, so that it loses nothing."""
    box = QMessageBox(QMessageBox.Icon.Question, TITLE, question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(each, QMessageBox.ButtonRole.AcceptRole) for each in answers]
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return buttons.index(clicked) if clicked in buttons else None


def may_replace(parent: QWidget, path: str) -> bool:
    question = tr("{} already exists. Replace it?")
    if path.lower().endswith(".gpkg"):
        question = tr("{} already has this layer. Replace it? Its other layers are kept.")
    return choose(parent, question.format(path), [tr("Replace")]) == 0


def text(parent: QWidget, question: str, proposed: str) -> str:
    """Empty for Cancel."""
    return str(QInputDialog.getText(parent, TITLE, question, text=proposed)[0]).strip()


def number(parent: QWidget, question: str, proposed: int, limits: tuple[int, int]) -> int | None:
    """None for Cancel."""
    answer, is_given = QInputDialog.getInt(parent, TITLE, question, proposed, *limits, step=5)
    return answer if is_given else None


def item(parent: QWidget, question: str, items: Sequence[str]) -> str:
    """Empty for Cancel."""
    answer, is_given = QInputDialog.getItem(parent, TITLE, question, items, editable=False)
    return answer if is_given else ""


def file_to_write(parent: QWidget, title: str, name: str, formats: Mapping[str, str]) -> str:
    """`formats` maps extensions to names. Empty for Cancel.

    It does not ask before overwriting: only the engine knows what a write would replace.
    """
    filters = {f"{label} (*{suffix})": suffix for suffix, label in formats.items()}
    path, chosen = QFileDialog.getSaveFileName(
        parent,
        title,
        str(Path(_last_folder(), name)),
        ";;".join(filters),
        options=QFileDialog.Option.DontConfirmOverwrite,
    )
    if path and Path(path).suffix.lower() not in formats:
        path += filters.get(chosen, next(iter(formats)))
    return _remembered(path)


def file_to_read(parent: QWidget, title: str) -> str:
    return _remembered(QFileDialog.getOpenFileName(parent, title, _last_folder())[0])


def folder_to_read(parent: QWidget, title: str) -> str:
    return _remembered(QFileDialog.getExistingDirectory(parent, title, _last_folder()))


def _last_folder() -> str:
    return QgsSettings().value(_LAST_FOLDER) or QgsProject.instance().homePath() or str(Path.home())


def _remembered(path: str) -> str:
    if path:
        QgsSettings().setValue(_LAST_FOLDER, str(Path(path).parent))
    return path
