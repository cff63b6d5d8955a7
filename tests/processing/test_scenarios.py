"""Scenarios that are layers of the project."""

import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingException,
    QgsProject,
    QgsVectorLayer,
)

from tests.processing.test_algorithms import run


def closure_in_metres(name, place):
    """A scratch layer in Web Mercator, whose one feature is an unsaved edit."""
    layer = QgsVectorLayer("Point?crs=EPSG:3857&field=change:string", name, "memory")
    degrees, project = QgsCoordinateReferenceSystem("EPSG:4326"), QgsProject.instance()
    point = QgsCoordinateTransform(degrees, layer.crs(), project).transform(QgsPointXY(*place))
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromPointXY(point))
    feature["change"] = "close"
    layer.startEditing()
    layer.addFeature(feature)
    return project.addMapLayer(layer)


def test_options_keep_their_layers_names_and_give_pythons_figures(trained_study, driven, tmp_path):
    places = {name: line[len(line) // 2] for name, line in zip("ABC", driven, strict=False)}
    first, *others = (closure_in_metres(name, place) for name, place in places.items())
    results = run(
        "scenario",
        STUDY=str(trained_study.folder),
        CHANGES=first,
        COMPARE=others,
        OUTPUT="TEMPORARY_OUTPUT",
        REPORT=str(tmp_path / "report.html"),
    )
    point = {"type": "Point", "coordinates": places["A"]}
    feature = {"type": "Feature", "geometry": point, "properties": {}}
    expected = trained_study.scenario({"type": "FeatureCollection", "features": [feature]})
    assert results["EXTRA_KM"] == pytest.approx(expected.extra_km)
    assert results["TRIPS_AFFECTED"] == pytest.approx(expected.trips_affected)
    assert {each["option"] for each in results["OUTPUT"].getFeatures()} == set(places)
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_fit_at_counts_is_refused_without_counts(trained_study, driven):
    given = {"STUDY": str(trained_study.folder), "CHANGES": closure_in_metres("A", driven[0][1])}
    with pytest.raises(QgsProcessingException, match="fill in 'Traffic counts'"):
        run("scenario", **given, OUTPUT="TEMPORARY_OUTPUT", COUNT_FIT="TEMPORARY_OUTPUT")
