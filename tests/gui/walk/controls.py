"""Finds the dock's controls in its widget tree, uses them at random, and answers their dialogs."""

from qgis.PyQt.QtCore import QMetaObject, QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QHeaderView,
    QInputDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
    QScrollBar,
    QWidget,
)

LEFT = Qt.MouseButton.LeftButton
#: As a folder's name, each of these stays inside the scratch folder.
TEXTS = (
    *("", " ", "0", "1", "3", "-1", "0.05", "500", "08:30", "25:61", "2024-03-08 08:30"),
    *("driver 01", "status=1", "Europe/Lisbon", "~", "~no such user", "<b>it's</b> {0} 100%"),
    *("Mon-Fri 7-10", "weekend", "22:00-02:00", "2024-03-05..2024-03-06", "01/03/2024"),
    "long" * 80,
)
_KEYS = {name: getattr(Qt.Key, f"Key_{name}") for name in ("Up", "Down", "End", "Return", "Tab")}
_KINDS = (QAbstractButton, QComboBox, QAbstractSpinBox, QLineEdit, QAbstractItemView, QScrollBar)


def find(dock):
    """All that she could use now, but nothing that installs software or runs another Python."""
    harmless = (dock.setup.change_button, dock.setup.build_box)
    return [each for each in _usable(dock) if each in harmless or not dock.setup.isAncestorOf(each)]


def _usable(parent):
    return [
        each
        for each in parent.findChildren(_KINDS)
        if each.isVisible() and each.isEnabled() and not isinstance(each, QHeaderView)
    ]


def pick(session):
    """Favours those that were used least, or the few that are on every page would take it all."""
    found = find(session.dock)
    weights = [1 / (1 + session.uses[_name(each)]) for each in found]
    return session.random.choices(found, weights)[0] if found else None


def use(session, control):
    random = session.random
    session.uses[_name(control)] += 1
    session.reached["controls used"] += 1
    session.reached["different controls used"] = len(session.uses)
    session.note(f"use {_name(control)}")
    control.setFocus()
    if isinstance(control, QLineEdit):
        text = random.choice(TEXTS)
        session.note(f"type {text[:30]!r}")
        control.selectAll()
        QTest.keyClick(control, Qt.Key.Key_Delete)
        QTest.keyClicks(control, text)
        QTest.keyClick(control, random.choice([Qt.Key.Key_Return, Qt.Key.Key_Tab]))
    elif isinstance(control, QAbstractItemView):
        _click_anywhere(control.viewport(), random)
    elif isinstance(control, QAbstractButton):
        near_left_edge = QPoint(min(8, control.width() // 2), control.height() // 2)
        QTest.mouseClick(control, LEFT, pos=near_left_edge)  # A check box ends with its text.
    elif isinstance(control, QScrollBar):
        control.setValue(random.randint(control.minimum(), control.maximum()))
    elif random.random() < 0.7:
        QTest.mouseClick(control, LEFT, pos=QPoint(control.width() - 8, control.height() // 3))
    else:
        key = random.choice(list(_KEYS))
        session.note(f"press {key}")
        QTest.keyClick(control, _KEYS[key])


def open_dialog():
    """The menu, list or dialog that waits for an answer, if any."""
    return QApplication.activePopupWidget() or QApplication.activeModalWidget()


def answer_dialog(session):
    dialog, random = open_dialog(), session.random
    if dialog is None:
        return
    session.reached["dialogs and menus answered"] += 1
    if random.random() < 0.15:
        session.note(f"dismiss {_name(dialog)}")
        dialog.close()
    elif isinstance(dialog, QMenu) and (inside := _usable(dialog)):
        use(session, random.choice(inside))
    elif isinstance(dialog, QMenu) and (actions := _enabled_actions(dialog)):
        action = random.choice(actions)
        session.note(f"choose {action.text()!r}")
        dialog.setActiveAction(action)
        QTest.keyClick(dialog, Qt.Key.Key_Return)
    elif isinstance(dialog, QMessageBox):
        button = random.choice(dialog.buttons())
        session.note(f"answer {button.text()!r} to {dialog.text()[:60]!r}")
        button.click()
    elif isinstance(dialog, QFileDialog):
        _choose_file(session, dialog)
    elif isinstance(dialog, QInputDialog):
        if dialog.inputMode() == QInputDialog.InputMode.TextInput:
            dialog.setTextValue(random.choice([*TEXTS, dialog.textValue()]))
        session.note(f"accept {dialog.labelText()[:60]!r}")
        dialog.accept()
    else:
        _choose_item(session, dialog)


def _enabled_actions(menu):
    return [each for each in menu.actions() if each.isEnabled() and not each.isSeparator()]


def _choose_file(session, dialog):
    random, scratch = session.random, session.scratch
    if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
        dialog.selectNameFilter(random.choice(dialog.nameFilters()))
        path = scratch / "outputs" / random.choice(["routes", "été 1!", "all.gpkg"])
    elif dialog.fileMode() == QFileDialog.FileMode.ExistingFile:
        path = random.choice(sorted((scratch / "inputs").iterdir()))
    else:
        path = scratch / random.choice(["inputs", "outputs"])
    session.note(f"choose the file {path.relative_to(scratch)}")
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    QMetaObject.invokeMethod(dialog, "accept")  # PyQt treats it as protected.


def _choose_item(session, dialog):
    """In a drop-down list, a calendar, or a dialog of QGIS's such as that for the CRS."""
    views = [each for each in dialog.findChildren(QAbstractItemView) if each.isVisible()]
    if views and views[0].model().rowCount():
        view, model = views[0], views[0].model()
        index = model.index(session.random.randrange(model.rowCount()), 0)
        session.note(f"choose {index.data()!r}")
        view.setCurrentIndex(index)
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(index).center())
        if open_dialog() is dialog:
            QTest.keyClick(view, Qt.Key.Key_Return)
    if open_dialog() is dialog:
        dialog.close()


def _click_anywhere(widget, random):
    x, y = (random.randint(0, max(side - 1, 0)) for side in (widget.width(), widget.height()))
    QTest.mouseClick(widget, LEFT, pos=QPoint(x, y))


def _name(widget):
    text = widget.text() if isinstance(widget, QAbstractButton) else ""
    label = text or widget.accessibleName() or widget.toolTip() or widget.objectName()
    name = f"{type(widget).__name__} {label[:50]!r}"
    if not label and isinstance(widget.parent(), QWidget):
        return f"{type(widget).__name__} in {_name(widget.parent())}"
    return name
