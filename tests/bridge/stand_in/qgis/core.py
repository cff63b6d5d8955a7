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

    def remove(self, group):
        for key in [each for each in self._values if each.startswith(f"{group}/")]:
            del self._values[key]


class QgsNetworkAccessManager:
    @classmethod
    @cache
    def instance(cls):
        return cls()

    def setupDefaultProxyAndCache(self):
        names = ("proxyHost", "proxyPort", "proxyUser", "proxyPassword", "noProxyUrls")
        *address, direct = (QgsSettings().value(f"proxy/{name}") for name in names)
        if QgsSettings().value("proxy/proxyEnabled"):
            self._proxy, self._direct = QNetworkProxy(QNetworkProxy.HttpProxy, *address), direct
        else:
            self._proxy, self._direct = QNetworkProxy(), ()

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
