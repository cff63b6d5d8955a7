"""The kinds of step, and how often each is taken. Few of them wait for the engine."""

import shutil
import sys
import time

from qgis import utils
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEvent, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication

from . import controls

PLUGIN = "route_predictor_plugin"
SCREEN = (1366, 768)
LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
DEGREES = QgsCoordinateReferenceSystem("EPSG:4326")
#: Also a far-away zone, a polar projection, and no CRS at all.
CRS_CODES = (*["EPSG:3857", "EPSG:4326", "EPSG:32630"] * 2, "EPSG:32755", "EPSG:3031", "")

_WEIGHTS = {}


def step(weight):
    """Register a kind of step, to be taken about `weight` times in a thousand."""

    def register(function):
        _WEIGHTS[function] = weight
        return function

    return register


def plan(count, random):
    """A fixed opening that draws a prediction, then a shuffle with every kind at least once."""
    opening = [open_study, wait_for_answer, zoom_to_study, predict_test_trip, wait_for_answer]
    opening += [add_stop, wait_for_answer, score, wait_for_jobs]
    kinds = list(_WEIGHTS)
    kinds += random.choices(kinds, list(_WEIGHTS.values()), k=max(count - len(opening + kinds), 0))
    random.shuffle(kinds)
    return (opening + kinds)[:count]


def recover(session):
    """Before each step. Most of the walk should have an open dock, a study and few jobs."""
    dock, chance = session.dock, session.random.random()
    if dock is None or (dock.isHidden() and chance < 0.3):
        yield from _open_dock(session)
    elif dock.workspace.jobs.is_running() and chance < 0.06:
        cancel_job(session)
    elif dock.workspace.jobs.is_running() and chance < 0.08:
        yield from wait_for_jobs(session)
    elif dock.workspace.summary is None and not dock.workspace.is_opening and chance < 0.1:
        open_study(session)
    elif dock.workspace.is_opening and chance < 0.1:
        yield from wait_for_answer(session)


# The dock


@step(330)
def use_control(session):
    if (control := controls.pick(session)) is not None:
        controls.use(session, control)


@step(3)
def start_with_sound_inputs(session):
    """Random edits alone would hardly ever leave the Data page with something to match."""
    session.note("choose the roads and the GPS, and reset the settings")
    page = session.dock.data_page
    session.dock.pages.setCurrentIndex(_page_of(session, "data_page"))
    page.inputs.roads.set_path(str(session.scratch / "inputs" / "roads.gpkg"))
    page.inputs.gps.set_path(str(session.scratch / "inputs" / "gps.gpkg"))
    page.inputs.settings.restore({"effort": 0.02})
    controls.use(session, session.random.choice([page.run_button, page.steps_button]))
    yield
    if session.random.random() < 0.5:
        yield from wait_for_jobs(session)


@step(35)
def turn_page(session):
    tabs = session.dock.pages.tabBar()
    is_predict = session.random.random() < 0.35
    page = (
        _page_of(session, "predict_page") if is_predict else session.random.randrange(tabs.count())
    )
    session.note(f"turn to {tabs.tabText(page)}")
    QTest.mouseClick(tabs, LEFT, pos=tabs.tabRect(page).center())


@step(5)
def cancel_job(session):
    if rows := list(session.dock.job_list.rows.values()):
        row = session.random.choice(rows)
        session.note(f"cancel {row.stage.said!r}")
        QTest.mouseClick(row.cancel, LEFT)


@step(2)
def open_study(session):
    """A fresh copy, since the walk may have replaced the last one with something untrained."""
    folder = session.scratch / f"étude {session.number}"
    shutil.copytree(session.scratch / "original", folder, dirs_exist_ok=True)
    session.note(f"open {folder.name}")
    session.dock.workspace.open(str(folder))


@step(8)
def predict_test_trip(session):
    session.note("next test trip")
    session.dock.pages.setCurrentIndex(_page_of(session, "predict_page"))
    session.dock.predict_page.reference.next.click()


@step(2)
def load_flows(session):
    session.note("load the flows of pairs.csv")
    page = session.dock.scenarios_page
    page.demand.pairs.set_path(str(session.scratch / "inputs" / "pairs.csv"))
    page.demand.zones.set_layer(None)
    page.flows.run_button.click()
    if session.random.random() < 0.5:
        yield from wait_for_jobs(session)


@step(30)
def ask_about_traffic(session):
    page = session.dock.traffic_page
    session.dock.turn_to(page)
    page.tabs.setCurrentIndex(session.random.randrange(page.tabs.count()))
    session.note(f"turn to Traffic, {page.tabs.tabText(page.tabs.currentIndex())}")
    if page.map.isVisible():
        controls.use(session, page.map.draw_button)
    else:
        click_map(session)
    if session.random.random() < 0.5:
        yield from wait_for_answer(session)
        session.reached["observed answers"] += bool(page.road.answer or page.junction.answer)


@step(25)
def draw_change(session):
    page = session.dock.scenarios_page
    session.dock.turn_to(page)
    page.tabs.setCurrentIndex(0)
    tool = session.random.choice(page.tool_box.tools)
    if not tool.isActive():
        controls.use(session, tool.button())
    for _ in range(session.random.randint(1, 4)):
        click_map(session)
        yield
    session.note("right-click the map")
    _mouse(session, QEvent.Type.MouseButtonRelease, _pixel(session), RIGHT, NONE)


@step(8)
def compare_scenarios(session):
    page = session.dock.scenarios_page
    session.dock.turn_to(page)
    controls.use(session, session.random.choice([page.run_button] * 3 + [page.report_button]))
    if session.random.random() < 0.5:
        yield from wait_for_jobs(session)


@step(5)
def compare_sound_scenario(session):
    """Lines drawn at random mostly have a problem, which stops a comparison."""
    session.note("close the road in the middle, in a new scenario, and tick only that")
    page = session.dock.scenarios_page
    page.bar.new_button.click()
    page.options.deselectAllOptions()
    west, south, east, north = session.extent
    page.tool_box.close_road.clicked.emit(((west + east) / 2, (south + north) / 2))
    yield from wait_for_answer(session)
    yield from compare_scenarios(session)


@step(3)
def edit_scenario_in_qgis(session):
    if (layer := session.dock.scenarios.current) is not None:
        session.note("start editing the scenario, or discard the edits")
        if not layer.startEditing():
            layer.rollBack()


@step(2)
def score(session):
    session.note("turn to Scores")
    session.dock.pages.setCurrentIndex(_page_of(session, "scores_page"))


@step(40)
def wait_for_answer(session):
    session.note("wait for the answer")
    workspace = session.dock.workspace
    while not (workspace.is_ready and workspace.engine.is_idle) or workspace.is_opening:
        yield


@step(4)
def wait_for_jobs(session):
    session.note("wait for the jobs")
    end = time.monotonic() + 30
    while session.dock.workspace.jobs.is_running() and time.monotonic() < end:
        yield


# The map


@step(200)
def click_map(session):
    button, pixel = session.random.choice([LEFT] * 15 + [RIGHT]), _pixel(session)
    session.note(f"click the map at {pixel.x():.0f}, {pixel.y():.0f}")
    _mouse(session, QEvent.Type.MouseButtonPress, pixel, button, button)
    _mouse(session, QEvent.Type.MouseButtonRelease, pixel, button, NONE)


@step(45)
def drag_on_map(session):
    """Usually a marker. Now and then something else happens while the button is down."""
    markers = [each for each in session.dock.predict_page.tool.markers if each.isVisible()]
    is_marker = markers and session.random.random() < 0.8
    start = session.random.choice(markers).pos() if is_marker else _pixel(session)
    session.note("drag a marker" if is_marker else "drag the map")
    yield from _drag(session, start)


@step(20)
def drag_route(session):
    """This adds a stop, where the marker tool is active and the route is in view."""
    prediction = session.dock.predict_page.query.prediction
    if prediction is not None:
        session.note("drag a route")
        place = session.random.choice(session.random.choice(prediction["routes"])["line"])
        point = sys.modules[f"{PLUGIN}.gui.map.places"].point_of(place, session.canvas)
        if point is not None:
            pixel = session.canvas.getCoordinateTransform().transform(point).toQPointF()
            if QRectF(session.canvas.viewport().rect()).contains(pixel):
                yield from _drag(session, pixel)


@step(12)
def add_stop(session):
    session.note("press + Stop")
    session.dock.predict_page.stop_button.click()
    click_map(session)
    if session.random.random() < 0.5:
        yield from wait_for_answer(session)


@step(6)
def remove_stop(session):
    if stops := session.dock.predict_page.tool.markers[1:-1]:
        session.note("right-click a stop")
        pixel = session.random.choice(stops).pos()
        _mouse(session, QEvent.Type.MouseButtonPress, pixel, RIGHT, RIGHT)
        _mouse(session, QEvent.Type.MouseButtonRelease, pixel, RIGHT, NONE)


def _drag(session, start):
    _mouse(session, QEvent.Type.MouseButtonPress, start, LEFT, LEFT)
    end = _pixel(session)
    for share in (0.3, 0.6, 1.0):
        _mouse(session, QEvent.Type.MouseMove, start + (end - start) * share, NONE, LEFT)
        if session.random.random() < 0.05:
            press_key_on_map(session)
        yield
    _mouse(session, QEvent.Type.MouseButtonRelease, end, LEFT, NONE)


@step(10)
def press_key_on_map(session):
    key = session.random.choice(["Return", "Escape", "Left", "PageUp", "PageDown"])
    session.note(f"press {key} on the map")
    QTest.keyClick(session.canvas, getattr(Qt.Key, f"Key_{key}"))


@step(30)
def zoom_to_study(session):
    session.note("zoom to the study")
    crs = session.canvas.mapSettings().destinationCrs()
    transform = QgsCoordinateTransform(DEGREES, crs, QgsProject.instance())
    try:
        session.canvas.setExtent(transform.transformBoundingBox(QgsRectangle(*session.extent)))
    except QgsCsException:
        session.note("the study has no place in this CRS")
    session.canvas.refresh()


@step(25)
def choose_map_tool(session):
    if session.random.random() < 0.15:
        session.note("choose QGIS's pan tool")
        session.iface.actionPan().trigger()
    elif not session.dock.predict_page.place_button.isChecked():
        controls.use(session, session.dock.predict_page.place_button)


@step(6)
def change_crs(session):
    code = session.random.choice(CRS_CODES)
    session.note(f"set the project's CRS to {code!r}")
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem(code))
    zoom_to_study(session)


# The window


@step(45)
def resize_dock(session):
    """A few pixels, one at a time, as a mouse does."""
    dock, first = session.dock, session.random.randint(220, 520)
    session.note(f"narrow the dock from {first}")
    for width in range(first, first - 4, -1):
        if dock.isFloating():
            dock.resize(width, session.random.randint(200, SCREEN[1]))
        else:
            session.window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)
        yield


@step(8)
def resize_window(session):
    smaller = [session.random.randint(side // 2, side) for side in SCREEN]
    size = session.random.choice([SCREEN, smaller])
    session.note(f"resize the window to {size}")
    session.window.resize(*size)


@step(4)
def float_or_dock(session):
    session.note("dock the dock" if session.dock.isFloating() else "float the dock")
    session.dock.setFloating(not session.dock.isFloating())


@step(4)
def close_dock(session):
    session.note("close the dock")
    session.dock.close()


@step(6)
def clear_messages(session):
    session.note("close the messages")
    session.iface.messageBar().clearWidgets()


@step(0.3)
def try_another_theme(session):
    own = QgsApplication.themeName()
    for theme in (session.random.choice(sorted(set(QgsApplication.uiThemes()) - {own})), own):
        session.note(f"set the theme {theme}")
        QgsApplication.setUITheme(theme)
        yield
        yield from resize_dock(session)


# The layers


@step(8)
def add_layer(session):
    name = session.random.choice(["roads.gpkg", "gps.gpkg", "pairs.csv"])
    session.note(f"add the layer {name}")
    layer = QgsVectorLayer(str(session.scratch / "inputs" / name), f"<i>{name}</i>")
    QgsProject.instance().addMapLayer(layer)
    if name == "gps.gpkg":  # Drawing the fixes would take most of the walk's time.
        QgsProject.instance().layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)


@step(3)
def draw_own_line(session):
    session.note("draw a line, and select it")
    west, south, east, north = session.extent
    uniform = session.random.uniform
    points = [QgsPointXY(uniform(west, east), uniform(south, north)) for _ in range(3)]
    feature = QgsFeature()
    feature.setGeometry(QgsGeometry.fromPolylineXY(points))
    layer = QgsVectorLayer("LineString?crs=EPSG:4326", "My line", "memory")
    layer.dataProvider().addFeature(feature)
    QgsProject.instance().addMapLayer(layer)
    layer.selectAll()
    session.iface.setActiveLayer(layer)


@step(22)
def remove_layer(session):
    if (layer := _some_layer(session, "remove")) is not None:
        QgsProject.instance().removeMapLayer(layer)


@step(2)
def remove_group(session):
    root = QgsProject.instance().layerTreeRoot()
    if groups := root.findGroups():
        session.note("remove a group of layers")
        root.removeChildNode(session.random.choice(groups))


@step(6)
def filter_layer(session):
    """A filtered scratch layer is not drawn again, because of a fault of QGIS's own.

    The thread that draws one reads the project's variables, which any added or removed layer frees.
    """
    if (layer := _some_layer(session, "filter")) is None:
        return
    if layer.providerType() == "memory":
        # No scale is in this range. Unticking would not do, as the dock ticks some layers again.
        layer.setMinimumScale(1)
        layer.setMaximumScale(2)
        layer.setScaleBasedVisibility(True)
    layer.setSubsetString(session.random.choice(["", "1 = 0", "1 = 1"]))


@step(5)
def rename_layer(session):
    if (layer := _some_layer(session, "rename")) is not None:
        layer.setName(session.random.choice(controls.TEXTS))


@step(4)
def duplicate_layer(session):
    if (layer := _some_layer(session, "duplicate")) is not None:
        session.iface.setActiveLayer(layer)
        session.iface.actionDuplicateLayer().trigger()


@step(6)
def select_in_layer(session):
    if (layer := _some_layer(session, "select a feature of")) is not None:
        layer.selectByIds([session.random.randint(1, 3)])
        session.iface.setActiveLayer(layer)


# The project and the plugin


@step(4)
def save_project(session):
    path = session.scratch / session.random.choice(["one.qgz", "outputs/two.qgs"])
    session.note(f"save the project as {path.name}")
    session.reached["projects saved"] += QgsProject.instance().write(str(path))


@step(3)
def reopen_project(session):
    if session.random.random() < 0.5 or not _saved_projects(session):
        save_project(session)
    path = session.random.choice(_saved_projects(session))
    session.note(f"open the project {path.name}")
    session.reached["projects opened"] += QgsProject.instance().read(str(path))


@step(1)
def clear_project(session):
    session.note("start a new project")
    session.iface.newProject(False)


@step(0.7)
def reload_plugin(session):
    session.note("unload the plugin")
    if not utils.unloadPlugin(PLUGIN):
        raise RuntimeError("The plugin did not unload.")
    for _ in range(session.random.choice([0, 20])):
        yield
    session.note("load the plugin")
    if not (utils.loadPlugin(PLUGIN) and utils.startPlugin(PLUGIN)):
        raise RuntimeError("The plugin did not load.")
    session.reached["plugin reloads"] += 1
    yield from _open_dock(session)


def _open_dock(session):
    session.note("open the dock from the toolbar")
    actions = session.window.findChildren(QAction, "RoutePredictorAction")
    actions[-1].trigger()  # That of an unloaded plugin may not be deleted yet.
    while session.dock is None or session.dock.isHidden():
        yield


def _page_of(session, name):
    pages, page = session.dock.pages, getattr(session.dock, name)
    return next(index for index in range(pages.count()) if pages.widget(index).isAncestorOf(page))


def _pixel(session):
    uniform, view = session.random.triangular, session.canvas.viewport()
    return QPointF(round(uniform(0, view.width())), round(uniform(0, view.height())))


def _mouse(session, kind, pixel, button, held):
    event = QMouseEvent(kind, pixel, button, held, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(session.canvas.viewport(), event)


def _some_layer(session, deed):
    layers = QgsProject.instance().layerTreeRoot().layerOrder()
    layer = session.random.choice(layers) if layers else None
    if layer is not None:
        session.note(f"{deed} the layer {layer.name()[:40]!r}")
    return layer


def _saved_projects(session):
    paths = (session.scratch / "one.qgz", session.scratch / "outputs" / "two.qgs")
    return [each for each in paths if each.exists()]
