"""A seeded random walk through the dock, in the QGIS application on a 1366 x 768 virtual screen.

    python -m tests.gui.walk --steps 5000 --seed 1 --theme "Night Mapping" [--study STUDY]

It passes if QGIS quits normally, nothing raised or logged an exception, and the walk drew
predictions and ran jobs. Otherwise it prints the cause and the last steps. A seed fixes the kinds
of step and their order; the controls that a step finds also depend on how soon the engine answers.

The walk works on a copy of the study, in a scratch folder that is also QGIS's home and profile.
It needs xvfb-run. After a failure the folder stays, with steps.txt, QGIS's messages in log.txt,
and its output in printed.txt.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from route_predictor_plugin.engine import Study

ROOT = Path(__file__).resolve().parents[3]
THEMES = ("default", "Night Mapping", "Blend of Gray")
#: What a walk must have done at least once, or it proves nothing.
MUST_REACH = ("predictions drawn", "jobs finished", "controls used")
LAST_STEPS = 40

_PROFILE_SETTINGS = """
[UI]
UITheme={theme}
[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
[app]
news-feed\\items\\httpsfeedqgisorg\\disabled=true
"""
_START_UP = """
import sys
sys.path.append({root!r})
from tests.gui.walk import session
session.start({scratch!r}, steps={steps}, seed={seed})
"""


def prepare(scratch, study):
    """Write the study, and the files that the walk offers to the dock."""
    files = Study.sample(scratch / "inputs", scale=0.1)
    if study is None:
        Study.match(files["roads"], files["gps"], scratch / "original").train(effort=0.02)
    else:
        shutil.copytree(study, scratch / "original")
    west, south, east, north = Study(scratch / "original").summary().extent
    (scratch / "extent.json").write_text(json.dumps([west, south, east, north]))
    x, y = (west + east) / 2, (south + north) / 2
    (scratch / "inputs" / "pairs.csv").write_text(
        "origin_lon,origin_lat,destination_lon,destination_lat,count\n"
        f"{x},{y},{(x + east) / 2},{(y + north) / 2},3\n{x},{y},{x + 5},{y},1\n"
    )
    (scratch / "inputs" / "routes.csv").write_text("trip,roads\n1,1\n2,2\n")
    (scratch / "inputs" / "notes.txt").write_text("Neither roads nor GPS.\n")
    for name in ("outputs", "temporary"):
        (scratch / name).mkdir()


def run_qgis(scratch, options):
    """Returns QGIS's exit status."""
    sys.path.insert(0, str(ROOT / "scripts"))
    from staging import make_profile

    settings = scratch / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    settings.write_text(_PROFILE_SETTINGS.format(theme=options.theme))
    start_up = scratch / "start_up.py"
    start_up.write_text(_START_UP.format(root=str(ROOT), scratch=str(scratch), **vars(options)))
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    variables |= make_profile(scratch) | {"HOME": str(scratch), "QT_QPA_PLATFORM": "xcb"}
    variables["ROUTE_PREDICTOR_OVERPASS"] = "none"  # Not an address, so nothing is ever sent.
    variables["TMPDIR"] = str(scratch / "temporary")
    # Have glibc overwrite freed memory, so that a use of it crashes at once and not steps later.
    variables["GLIBC_TUNABLES"] = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"
    # The engine's compiled kernels stay where they are: compiling them again takes minutes.
    variables["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    screen = ["xvfb-run", "-a", "-n", str(options.display), "-s", "-screen 0 1366x768x24"]
    qgis = ["qgis", "--nologo", "--noversioncheck", "--code", str(start_up)]
    if options.gdb:
        commands = ["handle SIGPIPE nostop noprint", "set print thread-events off", "run"]
        commands += ["print $_siginfo._sifields._sigfault", "bt 40", "thread apply all bt 30"]
        script = [f"--eval-command={each}" for each in commands]
        qgis = ["gdb", "--batch", "--return-child-result", *script, "--args", *qgis]
    with (scratch / "printed.txt").open("w") as printed:
        done = subprocess.run(
            screen + qgis, env=variables, cwd=scratch, stdout=printed, stderr=subprocess.STDOUT
        )
    return done.returncode


def failure(scratch, status):
    """Why the walk failed. Empty if it passed."""
    file = scratch / "result.json"
    result = json.loads(file.read_text()) if file.exists() else {"reached": {}, "faults": []}
    print(json.dumps(result["reached"], indent=2, sort_keys=True))
    causes = result["faults"][:3]
    if status != 0:
        printed = (scratch / "printed.txt").read_text(errors="replace")
        causes.append(f"QGIS ended with status {status}. It printed:\n{printed[:8000]}")
    missing = [f"The walk had no {name}." for name in MUST_REACH if not result["reached"].get(name)]
    return "\n".join(causes or missing)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.gui.walk",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--theme", choices=THEMES, default="default")
    parser.add_argument("--study", type=Path, help="by default, one of a small sample city")
    parser.add_argument("--display", type=int, default=99, help="the first X display to try")
    parser.add_argument("--gdb", action="store_true", help="after a crash, trace every thread")
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="walk-"))
    prepare(scratch, options.study)
    cause = failure(scratch, run_qgis(scratch, options))
    title = f"{options.steps} steps with seed {options.seed} in the theme {options.theme}"
    if cause:
        (scratch / "steps.txt").touch()
        steps = (scratch / "steps.txt").read_text(encoding="utf-8").splitlines()[-LAST_STEPS:]
        lines = [cause, "The last steps:", *steps, f"Failed: {title}. Its files are in {scratch}."]
        sys.exit("\n".join(lines))
    shutil.rmtree(scratch)
    print(f"Passed: {title}.")


if __name__ == "__main__":
    main()
