import sys
from pathlib import Path

import pytest
from qgis.PyQt.QtCore import Qt

from route_predictor_plugin.bridge.installer.location import Receipt, find_engine
from route_predictor_plugin.gui import setup_panel
from tests.bridge.installing import bare_qgis, fake_nvidia_driver, uv  # noqa: F401

UNUSABLE = {"device": "cpu", "name": "the CPU", "problem": "The GPU is too old for this torch."}


@pytest.fixture
def open_panel(qgis_app, qtbot, monkeypatch):
    panels = []

    def open_panel(device=UNUSABLE):
        if device is not None:
            monkeypatch.setattr(setup_panel, "engine_work", lambda *_: lambda *_: device)
        panels.append(setup_panel.SetupPanel())
        qtbot.addWidget(panels[-1])
        panels[-1].show()
        qtbot.waitUntil(lambda: bool(panels[-1].status.text()))
        return panels[-1]

    yield open_panel
    for panel in panels:
        panel.shut_down()


def press(qtbot, button):
    assert button.isVisible()
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)


def test_with_an_engine_it_is_one_line_that_names_the_device(open_panel, qtbot):
    panel = open_panel(device=None)
    assert panel.is_ready
    qtbot.waitUntil(lambda: panel.status.text().startswith("Trains on"), timeout=60_000)
    assert not panel.install_button.isVisible()


def test_it_says_why_a_gpu_is_unusable(open_panel, qtbot):
    panel = open_panel()
    qtbot.waitUntil(lambda: UNUSABLE["problem"] in panel.status.text())


def test_it_states_the_size_and_downloads_only_when_asked(
    uv, open_panel, qtbot, tmp_path, monkeypatch
):
    fake_nvidia_driver(tmp_path / "driver", monkeypatch)
    panel = open_panel()
    assert "about 3.4 GB" in panel.size_label.text()
    assert panel.minimumSizeHint().width() <= 340
    assert not panel.is_ready
    assert not uv.calls("venv")
    with qtbot.waitSignals([panel.busy, panel.ready], order="strict", timeout=30_000):
        press(qtbot, panel.install_button)
    assert Receipt.read().torch == "auto"


def test_it_says_why_an_old_card_gets_the_cpu_build(uv, open_panel, tmp_path, monkeypatch):
    fake_nvidia_driver(tmp_path / "driver", monkeypatch, cards="3.5, 470.256.02")
    offer = open_panel().size_label.text()
    assert "GPU cannot be used" in offer
    assert "about 0.5 GB" in offer


def test_cancel_brings_the_offer_back_and_a_retry_works(uv, open_panel, qtbot):
    uv.will("hang")
    panel = open_panel()
    for _ in range(2):
        press(qtbot, panel.install_button)
        qtbot.waitUntil(lambda: "libraries" in panel.status.text(), timeout=30_000)
        press(qtbot, panel.cancel_button)
        qtbot.waitUntil(panel.install_button.isVisible, timeout=30_000)
        assert not panel.is_ready
    uv.will("succeed")
    with qtbot.waitSignal(panel.ready, timeout=30_000):
        press(qtbot, panel.install_button)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is PyPI a choice of its own.")
def test_where_torchs_site_is_blocked_it_offers_pypi_with_its_size(uv, open_panel, qtbot):
    uv.will("Failed to fetch: https://pytorch.example/torch/")
    panel = open_panel()
    press(qtbot, panel.install_button)
    qtbot.waitUntil(panel.install_button.isVisible, timeout=30_000)
    assert "PyPI" in panel.status.text()
    assert "PyPI" in panel.build_box.currentText()
    assert "about 3.4 GB" in panel.size_label.text()


def test_a_plugin_update_refreshes_the_engine_with_the_same_torch(uv, open_panel, qtbot):
    panel = open_panel()
    with qtbot.waitSignal(panel.ready, timeout=30_000):
        press(qtbot, panel.install_button)
    Receipt("numpy>=1.0\n", "cu126").write()
    updated = open_panel()
    qtbot.waitUntil(lambda: updated.is_ready, timeout=30_000)
    assert "cu126" in uv.calls("pip")[-1][1]
    assert Receipt.read().is_current


def test_her_own_python_needs_no_download(uv, open_panel, qtbot):
    panel = open_panel()
    with qtbot.waitSignal(panel.ready, timeout=30_000):
        panel.use_python(Path(sys.executable))
    assert find_engine().python == Path(sys.executable)
    assert not uv.calls("venv")
