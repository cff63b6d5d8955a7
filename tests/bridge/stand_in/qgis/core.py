import enum
import sys
import tempfile
from functools import cache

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


def __getattr__(name):
    if not name.startswith("Qgs"):
        raise AttributeError(name)
    return type(name, (), {"__init__": lambda *_, **__: pytest.skip("This needs the real QGIS.")})
