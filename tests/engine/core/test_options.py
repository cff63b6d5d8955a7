import numpy as np
import pytest

from route_predictor_plugin import settings
from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.core.options import checked


def test_numpys_numbers_are_numbers():
    chosen = checked(settings.TrainSettings, {"seed": np.int64(1), "effort": np.float32(0.5)})
    assert (type(chosen.seed), chosen.seed, type(chosen.effort), chosen.effort) == (
        int,
        1,
        float,
        0.5,
    )


@pytest.mark.parametrize("seed", [1.5, "1", float("nan"), -1])
def test_a_seed_that_is_no_whole_number_is_refused(seed):
    with pytest.raises(InputError, match="whole number"):
        checked(settings.TrainSettings, {"seed": seed})


@pytest.mark.parametrize(
    ("method", "group"),
    [
        (Study.sample, settings.SampleSettings),
        (Study.match, settings.MatchSettings),
        (Study.import_routes, settings.ImportSettings),
        (Study.add, settings.GpsSettings),
        (Study.train, settings.TrainSettings),
    ],
)
def test_help_shows_every_setting_with_its_default(method, group):
    for each in settings.describe(group):
        assert f"{each.name}={each.default!r}: {each.help[:10]}" in method.__doc__
