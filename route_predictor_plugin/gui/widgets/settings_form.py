"""An editor for each setting of `settings.py`, and the values that the user gave."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem
from qgis.gui import QgsCheckableComboBox, QgsDoubleSpinBox, QgsProjectionSelectionWidget
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QWidget

from ...bridge.messages import tr
from ...bridge.sources import crs_text
from ...settings import MODELS, Setting, describe
from .builders import narrow

_FIELDS_KEYS = {"road field": "road_fields", "gps field": "gps_fields"}
#: These say how the user works, and not how one file is laid out.
_FOR_ANY_FILE = {"mode", "join_m", "time_zone", "date_order", "interval_s", "driver_from"}


@dataclass(frozen=True)
class _Editor:
    setting: Setting
    widget: QWidget
    value: Callable[[], Any]  #: None leaves the setting to the engine.
    set_value: Callable[[Any], None]

    @property
    def is_default(self) -> bool:
        value = self.value()
        return (tuple(value) if isinstance(value, list) else value) in (self.setting.default, None)


class SettingsForm(QObject):
    """Settings that share a name, such as the seed, share an editor.

    The area has none here: it is a layer or a file, like the roads and the GPS.
    """

    changed = pyqtSignal()

    def __init__(self, groups: Sequence[type], parent: QObject) -> None:
        super().__init__(parent)
        #: Fields that the user chose herself; "" is none. The engine's proposals are not sent back.
        self._chosen_fields: dict[str, str] = {}
        settings = {each.name: each for group in groups for each in describe(group)}
        settings.pop("area", None)
        self._editors = {name: self._editor(each) for name, each in settings.items()}
        self._placed: set[str] = set()
        for name, editor in self._editors.items():
            editor.widget.setToolTip(tr(settings[name].help))

    def widget(self, name: str) -> QWidget:
        return self._editors[name].widget

    def label(self, name: str) -> str:
        return tr(self._editors[name].setting.label)

    def rows(self, *names: str) -> list[tuple[str, QWidget]]:
        """The label and editor of these settings, or of all that are in no form yet."""
        names = names or tuple(name for name in self._editors if name not in self._placed)
        self._placed.update(names)
        return [(self.label(name), self.widget(name)) for name in names]

    def values(self, group: type) -> dict[str, Any]:
        given = {editor.setting.name: editor.value() for editor in self._editors_of(group)}
        return {name: value for name, value in given.items() if value is not None}

    def edits(self) -> dict[str, Any]:
        """The values that differ from their defaults."""
        return {name: each.value() for name, each in self._editors.items() if not each.is_default}

    def restore(self, edits: Mapping[str, Any]) -> None:
        for name, editor in self._editors.items():
            editor.set_value(edits.get(name, editor.setting.default))

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Set these, and leave the others as they are."""
        for name, value in settings.items():
            self._editors[name].set_value(value)
        self.changed.emit()

    def forget(self, group: type) -> None:
        """Reset the settings that describe one file: another has other fields, layers and CRS."""
        for editor in self._editors_of(group):
            setting = editor.setting
            if setting.name not in _FOR_ANY_FILE:
                editor.set_value(setting.default)

    def offer(self, proposal: Mapping[str, Any]) -> None:
        """List the inputs' fields, and show what the engine would use."""
        for name, editor in self._editors.items():
            key = _fields_key(editor.setting)
            if key is not None and proposal.get(key):
                shown = self._chosen_fields.get(name, proposal.get(name) or "")
                filters = []
                if name == "status":  # It also takes FIELD=VALUE.
                    field = shown.partition("=")[0]
                    filters = [f"{field}={value}" for value in proposal["status_values"]]
                _list_fields(editor.widget, [*filters, *proposal[key]], shown)
        attributes = self.widget("attributes")
        fields = {field: field for field in proposal.get("road_fields") or ()}
        _list_checkable(attributes, fields, attributes.checkedItemsData())

    def _editors_of(self, group: type) -> list[_Editor]:
        return [self._editors[each.name] for each in describe(group) if each.name in self._editors]

    def _editor(self, setting: Setting) -> _Editor:
        if _fields_key(setting):
            return self._field_editor(setting)
        if setting.kind == "crs":
            return self._crs_editor(setting)
        if setting.limits is not None:
            editor = _number_editor(setting, setting.limits)
            editor.widget.valueChanged.connect(self.changed)
            return editor
        if setting.kind == "road fields" or (setting.kind == "list" and setting.choices):
            editor = _list_editor(setting)
            editor.widget.checkedItemsChanged.connect(self.changed)
            return editor
        if setting.choices:
            combo = narrow(QComboBox())
            for choice in setting.choices:
                combo.addItem(tr(choice), choice)
            combo.setCurrentIndex(setting.choices.index(setting.default))
            combo.currentIndexChanged.connect(self.changed)
            return _Editor(setting, combo, combo.currentData, partial(_select, combo))
        text = QLineEdit()
        text.editingFinished.connect(lambda: self._text_edited(text))

        def set_value(value: str | Sequence[str] | None) -> None:
            text.setText(value if isinstance(value, str) else ",".join(value or ()))

        return _Editor(setting, text, lambda: text.text().strip() or None, set_value)

    def _text_edited(self, text: QLineEdit) -> None:
        """Qt 5 also finishes editing when the focus merely passes through."""
        if text.isModified():
            text.setModified(False)
            self.changed.emit()

    def _field_editor(self, setting: Setting) -> _Editor:
        combo = narrow(QComboBox())
        choose = partial(self._note_choice, setting.name, combo)
        combo.activated.connect(choose)
        combo.activated.connect(self.changed)
        if setting.name == "status":
            combo.setEditable(True)
            combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            combo.lineEdit().textEdited.connect(choose)

        def set_value(field: str | None) -> None:
            self._chosen_fields.pop(setting.name, None)
            combo.clear()
            if field is not None:
                self._chosen_fields[setting.name] = field
                _list_fields(combo, [], field)

        return _Editor(setting, combo, partial(self._chosen_fields.get, setting.name), set_value)

    def _note_choice(self, name: str, combo: QComboBox, *unused: object) -> None:
        text = combo.currentText()
        is_none = text == combo.itemText(combo.findData(""))
        self._chosen_fields[name] = "" if is_none else text.strip()

    def _crs_editor(self, setting: Setting) -> _Editor:
        widget = QgsProjectionSelectionWidget()
        widget.setOptionVisible(QgsProjectionSelectionWidget.CrsOption.CrsNotSet, True)
        widget.setNotSetText(tr("As in the file"))
        widget.setCrs(QgsCoordinateReferenceSystem())
        narrow(widget.findChild(QComboBox))
        widget.crsChanged.connect(self.changed)
        return _Editor(
            setting,
            widget,
            lambda: crs_text(widget.crs()) or None,
            lambda text: widget.setCrs(QgsCoordinateReferenceSystem(text or "")),
        )


def _fields_key(setting: Setting) -> str | None:
    """For a setting that names a field: the key under which a proposal lists the fields."""
    return "gps_fields" if setting.name == "status" else _FIELDS_KEYS.get(setting.kind)


def _number_editor(setting: Setting, limits: tuple[float, float]) -> _Editor:
    is_integer = setting.kind == "integer"
    box = QgsDoubleSpinBox()
    box.setKeyboardTracking(False)
    box.setDecimals(0 if is_integer else 2)
    box.setRange(*limits)
    box.setValue(setting.default)
    box.setClearValue(setting.default)
    return _Editor(
        setting, box, lambda: int(box.value()) if is_integer else box.value(), box.setValue
    )


def _list_editor(setting: Setting) -> _Editor:
    combo = narrow(QgsCheckableComboBox())
    combo.setDefaultText(tr("(none)"))
    combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)  # Or Enter adds its text as an item.

    def set_value(checked: Collection[str]) -> None:
        if setting.choices:
            titles = {model: tr(MODELS[model]) for model in setting.choices}
        else:  # Fields of the roads. The next proposal adds those that are not checked.
            titles = {field: field for field in checked}
        _list_checkable(combo, titles, checked)

    set_value(setting.default)
    return _Editor(setting, combo, lambda: list(combo.checkedItemsData()), set_value)


def _select(combo: QComboBox, value: str) -> None:
    combo.setCurrentIndex(combo.findData(value))


def _list_fields(combo: QComboBox, fields: Sequence[str], shown: str) -> None:
    combo.clear()
    combo.addItem(tr("(none)"), "")
    for field in dict.fromkeys([*fields, shown]):
        if field:
            combo.addItem(field, field)
    _select(combo, shown)


def _list_checkable(
    combo: QgsCheckableComboBox, titles: Mapping[str, str], checked: Collection[str]
) -> None:
    combo.clear()
    for value, title in titles.items():
        state = Qt.CheckState.Checked if value in checked else Qt.CheckState.Unchecked
        combo.addItemWithCheckState(title, state, value)
