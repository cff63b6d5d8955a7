import numpy as np
import pytest

from route_predictor_plugin.engine.gps.trips import Fate
from tests.engine.inputs import Read, drive

DRIVE, WALK = [12.0] * 120, [1.4] * 300
STOP_AND_GO = ([0.0] * 30 + [3.5] * 20) * 18


def track(*speeds_mps, step_s=5):
    """A noisy track eastwards, from its speed in each second."""
    east_m = np.cumsum(np.concatenate(speeds_mps))[::step_s]
    noise_m = np.random.default_rng(0).normal(0, 3, (len(east_m), 2))
    return drive(np.column_stack([east_m, 0 * east_m]) + noise_m, step_s=step_s, trip=1)


@pytest.mark.parametrize("step_s", [1, 5, 15])
def test_the_walks_to_and_from_a_car_are_set_aside(step_s):
    fixes = track(WALK, DRIVE, WALK, step_s=step_s)
    read = Read(fixes)
    assert read.trips["trip"].tolist() == ["1"]
    assert read.count(Fate.OTHER_MODE) * step_s == pytest.approx(600, abs=30)
    assert read.found["Other modes"].startswith(f"{read.count(Fate.OTHER_MODE)} fixes")
    assert Read(fixes, other_modes="keep").sizes == [len(fixes)]


@pytest.mark.parametrize("walk", [WALK + [-1.4] * 300, WALK * 3], ids=["back to the car", "long"])
def test_a_walk_between_two_drives_parts_them(walk):
    assert Read(track(DRIVE, walk, DRIVE)).sizes == pytest.approx([24, 24], abs=3)


@pytest.mark.parametrize(
    "parts", [(DRIVE, STOP_AND_GO, DRIVE), (STOP_AND_GO, DRIVE), (DRIVE, WALK, WALK, DRIVE)]
)
def test_a_car_in_a_jam_stays(parts):
    assert Read(track(*parts)).sizes == [len(track(*parts))]


def test_a_bus_ride_with_its_halts_is_no_walk():
    read = Read(track(WALK, DRIVE, [0.0] * 60, DRIVE, WALK), mode="foot")
    assert read.sizes == pytest.approx([60, 60], abs=4)


def test_nothing_but_walking_is_kept_and_puts_the_mode_in_doubt():
    read = Read(track(WALK))
    assert read.sizes == [60]
    assert "move like walking" in read.found["Mode"]
    assert "Mode" not in Read(track(WALK), mode="foot").found
