"""Does the main job on the sample city, in the folder given, and prints what came of it."""

import sys
from pathlib import Path

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.cli import main as command_line


def main(folder: Path) -> None:
    study, matched = folder / "study", folder / "matched.gpkg"
    routes, report = folder / "routes.gpkg", folder / "scores.html"
    files = Study.sample(folder)
    _run("match", files["roads"], files["gps"], "-o", study, "--overwrite")
    _run("train", study)
    opened = Study(study)
    prediction = opened.predict_trip(opened.summary().test_trips[0])
    opened.export_routes(prediction, routes, overwrite=True)
    opened.export("matched", matched, overwrite=True)
    opened.report(report, overwrite=True)
    print("\nWrote:", *files.values(), study, matched, routes, report, sep="\n  ")


def _run(*arguments: str | Path) -> None:
    if status := command_line([str(each) for each in arguments]):
        sys.exit(status)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
