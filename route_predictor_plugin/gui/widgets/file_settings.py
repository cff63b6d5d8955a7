"""The settings that say how to read one file, and the answers that she gave about it."""

from collections.abc import Mapping
from typing import Any

from qgis.PyQt.QtWidgets import QWidget

from ...settings import describe
from .builders import column, form, group
from .settings_form import SettingsForm


class FileSettings(QWidget):
    def __init__(self, settings: type, title: str) -> None:
        super().__init__()
        self._group = settings
        #: Answers of "no such column". The form cannot hold them: there, blank means "find one".
        self._no_columns: dict[str, str] = {}
        self.form = SettingsForm([settings], self)
        self.box = group(title, form(*self.form.rows()), is_collapsed=True)
        column(self, self.box).setContentsMargins(0, 0, 0, 0)
        self.changed = self.form.changed

    def values(self) -> dict[str, Any]:
        return self._no_columns | self.form.values(self._group)

    def state(self) -> dict[str, Any]:
        return self._no_columns | self.form.edits()

    def restore(self, state: Mapping[str, Any]) -> None:
        self._no_columns = _blanks(state)
        self.form.restore(state)

    def forget(self) -> None:
        self._no_columns = {}
        self.form.forget(self._group)

    def take_answer(self, settings: Mapping[str, Any]) -> None:
        """Settings of another file are ignored."""
        own = {x.name: settings[x.name] for x in describe(self._group) if x.name in settings}
        self._no_columns |= _blanks(own)
        self.form.apply(own)


def _blanks(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value == ""}
