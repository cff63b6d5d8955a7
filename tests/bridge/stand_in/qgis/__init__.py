"""Plays QGIS under Wine, for which no QGIS is to be had. It is a pytest plugin too.

Qt is real. Of QGIS there are only the log, the settings and the proxy, which is all that the
engine's process and its installer use. A test that makes any other QGIS object is skipped.
"""

import sys

import PyQt5
import pytest
from PyQt5 import QtCore, QtNetwork

sys.modules |= {"qgis.PyQt": PyQt5, "qgis.PyQt.QtCore": QtCore, "qgis.PyQt.QtNetwork": QtNetwork}


@pytest.fixture(scope="session")
def qgis_app(qapp):
    return qapp
