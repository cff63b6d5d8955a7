"""No parameter is ignored: each gives what the same input gives in Python."""

import shutil
from contextlib import closing
from pathlib import Path

import processing
import pytest
from qgis.core import QgsProcessingException

from route_predictor_plugin.bridge.process import EngineProcess
from route_predictor_plugin.processing import algorithm
from tests.engine.options import INPUTS, in_python, write_findings


@pytest.fixture(scope="module", autouse=True)
def _one_engine_for_all_runs(qgis_app):
    """Starting one for each run would take minutes."""
    with closing(EngineProcess()) as engine, pytest.MonkeyPatch.context() as patch:
        sample = engine.scratch / "sample"
        patch.setattr(engine, "close", lambda: shutil.rmtree(sample, ignore_errors=True))
        patch.setattr(algorithm, "EngineProcess", lambda for_verb: engine)
        yield


def in_processing(verb, arguments, study, output):
    parameters = {"STUDY": str(output if verb.study == "makes" else study)}
    for each in verb.inputs:
        value, name = arguments.get(each.name), each.parameter or each.name.upper()
        if isinstance(value, Path):
            parameters["GPS_FOLDER" if value.is_dir() else name] = str(value)
        elif value is not None and each.kind == "box":
            parameters[name] = "{0},{2},{1},{3}".format(*value)
        elif value is not None:
            parameters[name] = "{},{}".format(*value) if each.kind == "place" else value
    if verb.outputs or verb.files:
        parameters["OUTPUT"] = str(output)
    if verb.name == "inspect":
        results = processing.run("routepredictor:inspect", parameters | {"OUTPUT": "memory:"})
        write_findings(results["OUTPUT"].getFeatures(), output)
        return True
    if verb.name == "sample":
        output.mkdir()
        parameters |= {name.upper(): str(output / f"{name}.gpkg") for name in ("roads", "gps")}
    try:
        processing.run(f"routepredictor:{algorithm.Algorithm(verb).name()}", parameters)
    except QgsProcessingException:
        return False
    return True


@pytest.mark.parametrize(("verb", "name"), INPUTS)
def test_a_parameter_gives_what_python_gives(option_town, verb, name):
    _, other = option_town.case(verb, name)
    assert option_town.outcome(in_processing, verb, other) == option_town.outcome(
        in_python, verb, other
    )
