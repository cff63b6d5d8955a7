"""Runs the tests in the development environment. The arguments go to pytest.

With none, it runs all the quick tests, in several processes.
"""

import os
import sys

from environment import ROOT, activated, development, hand_over

_IN_PARALLEL = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"]
#: Threads that spin as they wait would starve the other processes.
_SHARING_CORES = {"OMP_WAIT_POLICY": "passive", "KMP_BLOCKTIME": "0", "OPENBLAS_NUM_THREADS": "1"}


def main() -> None:
    recipe = development()
    variables = {"QT_QPA_PLATFORM": "offscreen"} | _SHARING_CORES | activated(recipe)
    os.chdir(ROOT)
    hand_over([str(recipe.python), "-m", "pytest", *(sys.argv[1:] or _IN_PARALLEL)], variables)


if __name__ == "__main__":
    main()
