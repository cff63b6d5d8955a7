"""An editor for each setting of `settings.py`, and the values that the user gave."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from qgis.core import Qgis, QgsCoordinateReferenceSystem
from qgis.gui import QgsCheckableComboBox, QgsDoubleSpinBox, QgsProjectionSelectionWidget
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QWidget

from ...bridge.messages import tr
from ...bridge.sources import crs_text
from ...settings import MODELS, Setting, describe
from ..map.source_picker import SourcePicker
from ..widgets.builders import narrow

_FIELD_LISTS = {"road field": "road_fields", "gps field": "gps_fields"}


@dataclass(frozen=True)
class _Editor:
    setting: Setting
    widget: QWidget
    value: Callable[[], Any]  #: None leaves the setting to the engine.


class SettingsForm(QObject):
    """Settings that share a name, such as the seed, share an editor."""

    changed = pyqtSignal()

    def __init__(self, groups: Sequence[type], parent: QObject) -> None:
        super().__init__(parent)
        self._chosen: dict[str, str] = {}
        settings = {each.name: each for group in groups for each in describe(group)}
        self._editors = {name: self._editor(each) for name, each in settings.items()}
        self._placed: set[str] = set()
        for name, editor in self._editors.items():
            editor.widget.setToolTip(tr(settings[name].help))

    def widget(self, name: str) -> QWidget:
        return self._editors[name].widget

    def rows(self, *names: str) -> list[tuple[str, QWidget]]:
        """The label and editor of these settings, or of all that are in no form yet."""
        names = names or tuple(name for name in self._editors if name not in self._placed)
        self._placed.update(names)
        return [(tr(self._editors[name].setting.label), self.widget(name)) for name in names]

    def values(self, group: type) -> dict[str, Any]:
        given = {each.name: self._editors[each.name].value() for each in describe(group)}
        return {name: value for name, value in given.items() if value is not None}

    def forget(self, group: type) -> None:
        """Another input has other fields, and perhaps another CRS."""
        for setting in describe(group):
            self._chosen.pop(setting.name, None)
            widget = self.widget(setting.name)
            widget.blockSignals(True)
            if setting.kind == "crs":
                widget.setCrs(QgsCoordinateReferenceSystem())
            elif _field_list(setting) or setting.kind == "list" or setting.name.endswith("_layer"):
                widget.clear()
            widget.blockSignals(False)

    def offer(self, proposal: Mapping[str, Any]) -> None:
        """List the inputs' fields, and show what the engine would use."""
        for name, editor in self._editors.items():
            key = _field_list(editor.setting)
            if key is not None and proposal.get(key):
                combo = editor.widget
                combo.clear()
                combo.addItem(tr("(none)"), "")
                shown = self._chosen.get(name, proposal.get(name) or "")
                values = proposal["status_values"] if name == "status" else []
                kept = [f"{shown.partition('=')[0]}={value}" for value in values]
                for field in dict.fromkeys([*kept, *proposal[key], shown]):
                    if field:
                        combo.addItem(field, field)
                combo.setCurrentIndex(combo.findData(shown))
        attributes = self.widget("attributes")
        fields = {field: field for field in proposal.get("road_fields") or ()}
        _list(attributes, fields, attributes.checkedItemsData())

    def _editor(self, setting: Setting) -> _Editor:
        if _field_list(setting):
            return self._field(setting)
        if setting.name == "area":
            picker = SourcePicker(tr(setting.label), Qgis.LayerFilter.PolygonLayer)
            return _Editor(setting, picker, picker.source)
        if setting.kind == "crs":
            return self._crs(setting)
        if setting.limits is not None:
            return _number(setting, setting.limits)
        if setting.kind == "list":
            return _several(setting)
        if setting.choices:
            combo = narrow(QComboBox())
            for choice in setting.choices:
                combo.addItem(tr(choice), choice)
            combo.setCurrentIndex(setting.choices.index(setting.default))
            combo.currentIndexChanged.connect(self.changed)
            return _Editor(setting, combo, combo.currentData)
        text = QLineEdit()
        text.editingFinished.connect(self.changed)
        return _Editor(setting, text, lambda: text.text().strip() or None)

    def _field(self, setting: Setting) -> _Editor:
        combo = narrow(QComboBox())
        choose = partial(self._choose, setting.name, combo)
        combo.activated.connect(choose)
        combo.activated.connect(self.changed)
        if setting.name == "status":
            combo.setEditable(True)
            combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            combo.lineEdit().textEdited.connect(choose)
        return _Editor(setting, combo, partial(self._chosen.get, setting.name))

    def _choose(self, name: str, combo: QComboBox, *unused: object) -> None:
        text = combo.currentText()
        self._chosen[name] = "" if text == combo.itemText(0) else text.strip()

    def _crs(self, setting: Setting) -> _Editor:
        widget = QgsProjectionSelectionWidget()
        widget.setOptionVisible(QgsProjectionSelectionWidget.CrsOption.CrsNotSet, True)
        widget.setNotSetText(tr("Its own"))
        widget.setCrs(QgsCoordinateReferenceSystem())
        narrow(widget.findChild(QComboBox))
        widget.crsChanged.connect(self.changed)
        return _Editor(setting, widget, lambda: crs_text(widget.crs()) or None)


def _field_list(setting: Setting) -> str | None:
    return "gps_fields" if setting.name == "status" else _FIELD_LISTS.get(setting.kind)


def _number(setting: Setting, limits: tuple[float, float]) -> _Editor:
    is_integer = setting.kind == "integer"
    box = QgsDoubleSpinBox()
    box.setDecimals(0 if is_integer else 2)
    box.setRange(*limits)
    box.setValue(setting.default)
    box.setClearValue(setting.default)
    return _Editor(setting, box, lambda: int(box.value()) if is_integer else box.value())


def _several(setting: Setting) -> _Editor:
    combo = narrow(QgsCheckableComboBox())
    combo.setDefaultText(tr("(none)"))
    _list(combo, {each: tr(MODELS.get(each, each)) for each in setting.choices}, setting.default)
    return _Editor(setting, combo, lambda: list(combo.checkedItemsData()))


def _list(combo: QgsCheckableComboBox, titles: Mapping[str, str], checked: Collection[str]) -> None:
    combo.clear()
    for value, title in titles.items():
        state = Qt.CheckState.Checked if value in checked else Qt.CheckState.Unchecked
        combo.addItemWithCheckState(title, state, value)
