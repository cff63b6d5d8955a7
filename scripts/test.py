"""Runs the tests in the development environment. The arguments go to pytest."""

import os
import sys

from environment import ROOT, activated, development, hand_over


def main() -> None:
    recipe = development()
    variables = {"QT_QPA_PLATFORM": "offscreen"} | activated(recipe)
    os.chdir(ROOT)
    hand_over([str(recipe.python), "-m", "pytest", *sys.argv[1:]], variables)


if __name__ == "__main__":
    main()
