"""A pytest plugin that plays QGIS under Wine, for which no QGIS is to be had.

Qt is real. Of QGIS there are only the log, the settings and the proxy, which is all that the
engine's process and its installer use. A test that makes any other QGIS object is skipped.
"""

import enum
import importlib
import sys
import tempfile
from functools import cache
from types import ModuleType

import PyQt5
import pytest
from PyQt5.QtNetwork import QNetworkProxy


class Qgis:
    MessageLevel = enum.Enum("MessageLevel", ["Info", "Warning", "Critical"])


class QgsMessageLog:
    @staticmethod
    def logMessage(text, tag, level, notifyUser):
        print(text, file=sys.stderr)


class QgsApplication:
    @staticmethod
    def qgisSettingsDirPath():
        return _profile().name


class QgsSettings:
    _values = {}  # noqa: RUF012

    def value(self, key):
        return self._values.get(key)

    def setValue(self, key, value):
        self._values[key] = value


class QgsNetworkAccessManager:
    _proxy, _direct = QNetworkProxy(), ()

    @classmethod
    @cache
    def instance(cls):
        return cls()

    def setFallbackProxyAndExcludes(self, proxy, excludes, direct):
        self._proxy, self._direct = proxy, direct

    def fallbackProxy(self):
        return self._proxy

    def noProxyList(self):
        return self._direct


@cache
def _profile():
    return tempfile.TemporaryDirectory()


def _absent_class(name):
    if not name.startswith("Qgs"):
        raise AttributeError(name)
    return type(name, (), {"__init__": lambda *_, **__: pytest.skip("This needs the real QGIS.")})


@pytest.fixture(scope="session")
def qgis_app(qapp):
    return qapp


_core = ModuleType("qgis.core")
_core.__getattr__ = _absent_class
for _class in (Qgis, QgsMessageLog, QgsApplication, QgsSettings, QgsNetworkAccessManager):
    setattr(_core, _class.__name__, _class)
sys.modules |= {"qgis": ModuleType("qgis"), "qgis.core": _core, "qgis.PyQt": PyQt5}
for _name in ("QtCore", "QtNetwork"):
    sys.modules[f"qgis.PyQt.{_name}"] = importlib.import_module(f"PyQt5.{_name}")
