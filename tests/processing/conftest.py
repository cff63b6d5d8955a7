import pytest
from qgis.core import QgsApplication, QgsProject

from route_predictor_plugin.processing.provider import Provider


@pytest.fixture(autouse=True)
def provider(qgis_app, qgis_processing):
    made = Provider()
    assert QgsApplication.processingRegistry().addProvider(made)
    yield made
    QgsApplication.processingRegistry().removeProvider(made)
    QgsProject.instance().clear()


@pytest.fixture(scope="package")
def driven(trained_study):
    """Three long matched routes, each as (longitude, latitude) pairs."""
    lines = trained_study.layer("matched").to_crs(4326).geometry
    straight = [line for line in lines if line.boundary.length == 0 and not line.is_closed]
    longest = sorted(straight, key=lambda line: -line.envelope.area)[:3]
    return [list(line.coords) for line in longest]
