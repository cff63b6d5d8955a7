"""Builds the zip that QGIS installs the plugin from."""

import argparse
import configparser
import shutil
import tempfile
from pathlib import Path

from environment import ROOT
from staging import PLUGIN, stage


def build_zip(folder: Path) -> Path:
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    name = f"{PLUGIN}-{metadata['general']['version']}"
    with tempfile.TemporaryDirectory() as staging:
        stage(Path(staging))
        return Path(shutil.make_archive(str(folder.absolute() / name), "zip", staging, PLUGIN))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist", help="default: dist")
    print(build_zip(parser.parse_args().folder))
