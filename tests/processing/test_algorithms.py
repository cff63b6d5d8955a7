import csv
import shutil

import processing
import pyogrio
import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProject,
    QgsReferencedPointXY,
    QgsVectorLayer,
)

from route_predictor_plugin.engine import Study
from route_predictor_plugin.settings import MatchSettings, TrainSettings, describe
from route_predictor_plugin.verbs import VERBS

QUICK_MODELS = ["shortest", "choice"]


def run(key, feedback=None, **parameters):
    return processing.run(f"routepredictor:{key}", parameters, feedback=feedback)


def memory_layer(kind, geometries, counts=None):
    layer = QgsVectorLayer(f"{kind}?crs=EPSG:4326&field=count:double", kind, "memory")
    for geometry, count in zip(geometries, counts or [1] * len(geometries), strict=True):
        feature = QgsFeature(layer.fields())
        feature.setGeometry(geometry)
        feature["count"] = count
        layer.dataProvider().addFeature(feature)
    return QgsProject.instance().addMapLayer(layer)


def straight(first, last):
    return QgsGeometry.fromPolylineXY([QgsPointXY(*first), QgsPointXY(*last)])


def halfway(line):
    return line.interpolate(line.length() / 2)


def ends(line):
    return {"FROM": "{},{} [EPSG:4326]".format(*line[0]), "TO": "{},{}".format(*line[-1])}


def test_every_algorithm_and_parameter_has_help(provider):
    assert len(provider.algorithms()) == len(VERBS)
    for algorithm in provider.algorithms():
        assert algorithm.shortHelpString()
        assert all(parameter.help() for parameter in algorithm.parameterDefinitions())


@pytest.mark.parametrize(("key", "group"), [("match", MatchSettings), ("train", TrainSettings)])
def test_each_setting_is_a_parameter_with_its_default(provider, key, group):
    for setting in describe(group):
        default = provider.algorithm(key).parameterDefinition(setting.name.upper()).defaultValue()
        assert (tuple(default) if isinstance(default, list) else default) == (
            setting.default if setting.default != () else None
        )


def test_only_the_selected_fixes_are_matched_and_the_rest_can_be_added(
    sample_files, matched_study, tmp_path
):
    gps = QgsProject.instance().addMapLayer(QgsVectorLayer(str(sample_files["gps"]), "gps"))
    trips = sorted(gps.uniqueValues(gps.fields().indexOf("trip")))[:20]
    gps.selectByIds([feature.id() for feature in gps.getFeatures() if feature["trip"] in trips])
    selected = QgsProcessingFeatureSourceDefinition(gps.id(), selectedFeaturesOnly=True)
    roads, study = str(sample_files["roads"]), str(tmp_path / "étude 1")
    first = run("match", ROADS=roads, GPS=selected, STUDY=study, OUTPUT="TEMPORARY_OUTPUT")
    assert 15 <= first["OUTPUT"].featureCount() <= 30
    assert first["OUTPUT"].providerType() == "memory"
    added = run("addgps", STUDY=study, GPS=gps)
    expected = sum(matched_study.summary().routes.values())
    assert added["ROUTE_COUNT"] == pytest.approx(expected, rel=0.03)


def test_routes_are_imported_from_a_table(tmp_path):
    roads = memory_layer(
        "LineString", [straight((x, 41), (x + 0.001, 41)) for x in (0, 0.001, 0.002)], [1, 2, 3]
    )
    (tmp_path / "routes.csv").write_text('trip_id,roads\na,"[1, 2, 3]"\nb,"[2, 3]"\n')
    given = {"ROADS": roads, "ROUTES": str(tmp_path / "routes.csv"), "ROAD_ID": "count"}
    results = run("importroutes", **given, STUDY="TEMPORARY_OUTPUT", OUTPUT="memory:")
    lengths = sorted(feature.geometry().length() for feature in results["OUTPUT"].getFeatures())
    assert lengths == pytest.approx([0.002, 0.003], rel=0.01)


def test_the_scores_are_the_studys(trained_study, tmp_path):
    table = tmp_path / "scores.csv"
    results = run("score", STUDY=str(trained_study.folder), CSV=str(table), HTML="TEMPORARY_OUTPUT")
    card = trained_study.evaluate()
    assert (results["BEST"], results["F1"]) == (card.best, card.models[card.best].f1)
    with table.open(encoding="utf-8-sig") as rows:
        assert len(list(csv.DictReader(rows))) == len(card.models)
    assert results["HTML"].endswith(".html")


def test_a_route_avoids_a_closure_from_a_point_in_any_crs(trained_study, driven):
    origin, destination = driven[0][0], driven[0][-1]
    asked = {"at": "2024-03-05T08:30:00", "models": ["choice"]}
    [before] = trained_study.predict(origin, destination, **asked).routes
    spot = halfway(QgsGeometry.fromPolylineXY([QgsPointXY(*place) for place in before.line]))
    degrees, metres = map(QgsCoordinateReferenceSystem, ("EPSG:4326", "EPSG:3857"))
    start = QgsCoordinateTransform(degrees, metres, QgsProject.instance()).transform(*origin)
    results = run(
        "predict",
        **ends(driven[0]) | {"FROM": QgsReferencedPointXY(start, metres)},
        STUDY=str(trained_study.folder),
        AT=asked["at"],
        MODELS=["choice"],
        CLOSED=memory_layer("Point", [spot]),
        **dict.fromkeys(("OUTPUT", "ROAD_USE", "ALTERNATIVES"), "TEMPORARY_OUTPUT"),
    )
    closed = trained_study.find_roads([[tuple(spot.asPoint())]]).roads
    [after] = trained_study.predict(origin, destination, **asked, closed=closed).routes
    [route] = results["OUTPUT"].getFeatures()
    assert route["length_m"] == pytest.approx(after.length_m, abs=0.1)
    assert after.roads != before.roads
    assert min(each["change"] for each in results["ROAD_USE"].getFeatures()) < 0
    assert 0 < sum(each["share"] for each in results["ALTERNATIVES"].getFeatures()) <= 1.001


def test_a_geopackage_keeps_its_other_layers_and_ours_is_replaced_only_if_asked(
    trained_study, driven, sample_files, tmp_path
):
    package = str(shutil.copy(sample_files["roads"], tmp_path / "mine.gpkg"))
    [[mine, _]] = pyogrio.list_layers(package)
    given = ends(driven[0]) | {"STUDY": str(trained_study.folder), "MODELS": QUICK_MODELS}
    given |= {"OUTPUT": package, "ROAD_USE": package}
    given["ALTERNATIVES"] = f"ogr:dbname='{package}' table=\"others\" (geom)"
    results = run("predict", **given)
    assert QgsVectorLayer(results["OUTPUT"]).featureCount() == 2
    with pytest.raises(QgsProcessingException, match=r"The layer 'routes' in .* exists"):
        run("predict", **given)
    run("predict", **given | {"MODELS": ["choice"]}, OVERWRITE=True)
    assert set(pyogrio.list_layers(package)[:, 0]) == {mine, "routes", "road_use", "others"}
    assert len(pyogrio.read_dataframe(package, layer="routes")) == 1


def test_pairs_are_routed_or_listed(trained_study, driven):
    lines = [straight(line[0], line[-1]) for line in driven] + [straight((100, 5), (101, 5))]
    results = run(
        "predictpairs",
        STUDY=str(trained_study.folder),
        PAIRS=memory_layer("LineString", lines),
        MODELS=QUICK_MODELS,
        OUTPUT="memory:",
        UNROUTED_PAIRS="memory:",
    )
    assert results["OUTPUT"].featureCount() == 3 * len(QUICK_MODELS)
    assert [each["row"] for each in results["UNROUTED_PAIRS"].getFeatures()] == [4]
    assert (results["TOTAL"], results["ROUTED"], results["UNROUTED"]) == (4, 3, 1)


def test_flows_show_a_closure_and_the_users_of_a_chosen_road(trained_study, driven):
    origin, destination = driven[0][0], driven[0][-1]
    [route] = trained_study.predict(origin, destination, models=["choice"]).routes
    spot = halfway(QgsGeometry.fromPolylineXY([QgsPointXY(*place) for place in route.line]))
    results = run(
        "flows",
        STUDY=str(trained_study.folder),
        PAIRS=memory_layer("LineString", [straight(origin, destination)], [100]),
        CLOSED=memory_layer("Point", [spot]),
        THROUGH=memory_layer("Point", [halfway(straight(*route.line[:2]))]),
        OUTPUT="TEMPORARY_OUTPUT",
    )
    roads = list(results["OUTPUT"].getFeatures())
    assert results["ROUTED"] == 100
    assert min(road["change"] for road in roads) < -10
    assert max(road["flow_through"] for road in roads) > 10


def test_cancelling_leaves_the_study_as_it_was(matched_study, tmp_path):
    class Impatient(QgsProcessingFeedback):
        def setProgressText(self, text):
            self.cancel()

    folder = shutil.copytree(matched_study.folder, tmp_path / "study")
    assert run("train", Impatient(), STUDY=str(folder), MODELS=["neuromlr"], EFFORT=100) == {}
    assert "neuromlr" not in Study(folder).summary().models


def test_a_study_is_not_replaced_unasked(sample_files, matched_study):
    files = {name.upper(): str(path) for name, path in sample_files.items()}
    with pytest.raises(QgsProcessingException, match="Replace existing outputs"):
        run("match", **files, STUDY=str(matched_study.folder))


def test_a_closure_that_does_not_open_is_never_ignored(provider, trained_study, driven):
    given = ends(driven[0]) | {"STUDY": str(trained_study.folder), "OUTPUT": "memory:"}
    feedback = QgsProcessingFeedback()
    # As in a model, nothing has checked the values beforehand.
    unchecked = provider.algorithm("predict").run
    assert not unchecked(given | {"CLOSED": "absent.gpkg"}, QgsProcessingContext(), feedback)[1]
    assert "absent.gpkg" in feedback.textLog()


def test_a_missing_input_is_named(sample_files):
    with pytest.raises(QgsProcessingException, match="No GPS was given"):
        run("match", ROADS=str(sample_files["roads"]), STUDY="TEMPORARY_OUTPUT")
    with pytest.raises(QgsProcessingException, match="ROADS"):
        run("match", ROADS="absent.gpkg", GPS=str(sample_files["gps"]), STUDY="TEMPORARY_OUTPUT")


def test_a_file_that_qgis_opened_to_check_it_still_goes_straight_to_the_engine(
    trained_study, driven, tmp_path
):
    """Read by QGIS, the title would become the header."""
    row = ",".join(map(str, [*driven[0][0], *driven[0][-1], 7]))
    file = tmp_path / "pairs.csv"
    file.write_text(f"Survey\n\nfrom_lon,from_lat,to_lon,to_lat,count\n{row}\n", encoding="utf-8")
    context = QgsProcessingContext()
    assert QgsProcessingUtils.mapLayerFromString(str(file), context) is not None
    given = {"STUDY": str(trained_study.folder), "PAIRS": str(file), "OUTPUT": "TEMPORARY_OUTPUT"}
    assert processing.run("routepredictor:flows", given, context=context)["ROUTED"] == 7
