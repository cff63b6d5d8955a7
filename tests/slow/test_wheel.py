import json
import shutil
import subprocess
import sys

import pytest
from environment import ROOT, WINDOWS
from uv import find_uv_bin

pytestmark = pytest.mark.slow


def repository(folder):
    """The checkout as it stands now, committed to a repository of its own."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        subprocess.run([*git, *step], cwd=folder, check=True, capture_output=True)
    return folder


def built_wheel(source):
    subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def git_url(source):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [built_wheel, git_url])
def test_the_installed_command_does_the_main_job_without_qgis(package, outside, folder, tmp_path):
    variables = outside | {"ROUTE_PREDICTOR_CACHE": str(folder / "kernels"), "UV_SYSTEM_CERTS": "1"}
    programs = folder / "venv" / ("Scripts" if WINDOWS else "bin")

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(find_uv_bin(), "venv", "--python", sys.executable, "venv")
    run(
        find_uv_bin(),
        "pip",
        "install",
        "--python",
        "venv",
        package(repository(tmp_path / "source")),
    )
    shutil.rmtree(tmp_path / "source")
    run(programs / "python", "-c", "import importlib.util as u; assert not u.find_spec('qgis')")

    command = programs / "route-predictor"
    run(command, "sample", "city")
    [roads], [gps] = folder.glob("city/roads.*"), folder.glob("city/gps.*")
    run(command, "match", roads, gps, "-o", "study")
    run(command, "train", "study", "--effort", "0.05")
    scores = json.loads(run(command, "evaluate", "study", "--json"))["models"]
    assert scores["choice"]["f1"] > scores["shortest"]["f1"]

    run(command, "export", "study", "matched", "-o", "matched.geojson")
    lines = [each["geometry"]["coordinates"] for each in features(folder / "matched.geojson")]
    line = max(lines[:20], key=len)
    ends = ["--from={},{}".format(*line[0]), "--to={},{}".format(*line[-1])]
    run(command, "predict", "study", *ends, "-o", "routes.geojson")
    models = {each["properties"]["model"] for each in features(folder / "routes.geojson")}
    assert models >= {"shortest", "choice", "br2", "neuromlr"}


def features(path):
    return json.loads(path.read_text(encoding="utf-8"))["features"]
