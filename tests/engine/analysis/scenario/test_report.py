import itertools
import re
from html.parser import HTMLParser

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.core.errors import OutputExistsError
from route_predictor_plugin.layers import GAIN, LOSS
from tests.engine.analysis.scenario.changes import changes
from tests.engine.matching.towns import network_of
from tests.engine.studies import place, route_through, routes_of, study_of

#: Each of two towns has a straight way, and a way round that is 800 m longer.
STRAIGHT = [(0, 0), (400, 0), (800, 0), (1200, 0), (1600, 0), (2000, 0)]
ROUND = [(400, 0), (400, 400), (1600, 400), (1600, 0)]
QUIET_Y = 3000  #: The second town is this far north, and only one driver goes there.


def moved(points, north_m):
    return [(x, y + north_m) for x, y in points]


@pytest.fixture(scope="module")
def towns(tmp_path_factory):
    ways = [moved(way, y) for y in (0, QUIET_Y) for way in (STRAIGHT, ROUND)]
    network = network_of([list(ends) for way in ways for ends in itertools.pairwise(way)])
    busy, quiet = route_through(network, *ways[0]), route_through(network, *ways[2])
    routes = routes_of(
        network,
        [busy] * 200 + [quiet] * 30,
        [range(0, 200, 40)] * 230,
        duration_s=200.0,
        driver=[f"cab{trip % 10}" for trip in range(200)] + ["commuter"] * 30,
        departure=np.array(["2024-05-06T08:00"] * 229 + ["2024-05-09T08:00"], "datetime64[s]"),
    )
    return study_of(tmp_path_factory.mktemp("towns"), network, routes).train(models="choice")


def closing(name, *ys):
    points = [{"type": "Point", "coordinates": place(1000, y)} for y in ys]
    features = [{"type": "Feature", "properties": {}, "geometry": point} for point in points]
    return {"type": "FeatureCollection", "name": name, "features": features}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = "|".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def widths(self, colour):
        """Of the strokes of this colour in each map."""
        maps = re.findall(r'<svg class="map".*?</svg>', self.source)
        pattern = rf'fill="none" stroke="{colour}" stroke-width="([\d.]+)"'
        return [list(map(float, re.findall(pattern, each))) for each in maps]


@pytest.fixture
def report(towns, tmp_path):
    def write(*options, **more):
        path = tmp_path / "report.html"
        towns.scenario(options[0], compare=options[1:], report=path, overwrite=True, **more)
        return Page(path)

    return write


def pairs(*counts):
    ends = [(*place(100, y), *place(1900, y)) for y in (0, QUIET_Y)]
    return pd.DataFrame(ends, columns=["x1", "y1", "x2", "y2"]).assign(count=counts)


def test_the_report_has_the_figures_the_assumptions_and_the_dates(report):
    page = report(closing("Works", 0))
    assert "“Works” affects about 200 recorded trips" in page.text
    assert "each goes 800 m farther" in page.text
    assert "Extra distance in all (vehicle-km)|+160|" in page.text
    assert "Congestion is not modelled" in page.text
    assert "from 6 May 2024 to 9 May 2024" in page.text
    assert "|50 more|" in page.text


def test_options_are_compared_on_maps_of_one_scale(report):
    page = report(closing("South", 0), closing("North", QUIET_Y), pairs=pairs(400, 100))
    assert "Of these options, “North” adds the least travel time in all." in page.text
    south, north = page.widths(GAIN)
    assert len(south) == len(north) == 3
    assert max(south) / max(north) == pytest.approx(4, rel=0.03)


def test_an_empty_feature_is_only_noted(report):
    works = closing("Works", 0)
    works["features"].append({"type": "Feature", "properties": {}, "geometry": None})
    assert "Row 2: Is empty, and skipped." in report(works).text


def test_an_option_that_looks_best_because_trips_stop_short_is_said_to(report):
    short = closing("Short", 0)
    short["features"][0]["geometry"]["coordinates"] = place(1800, 0)
    page = report(closing("Works", 0), short, pairs=pairs(400, 100))
    assert (
        "“Short” saves the most travel time in all. In “Short”, some trips stop short" in page.text
    )


def test_the_page_stands_alone_and_names_stay_text(report):
    name = '<script src="x">"&</script>'
    page = report(closing(name, 0))
    assert f"“{name}” affects" in page.text
    assert not {"script", "link", "img", "iframe"} & {tag for tag, _ in page.tags}
    assert not {"src", "href"} & {name for _, attributes in page.tags for name in attributes}
    assert "url(" not in page.source


def test_one_drivers_habit_is_not_drawn(report):
    both, alone = report(closing("Both", 0, QUIET_Y)), report(closing("Both", 0))
    assert len(both.widths(LOSS)[0]) == len(alone.widths(LOSS)[0]) == 3
    assert len(both.widths(GAIN)[0]) == len(alone.widths(GAIN)[0]) == 3
    assert "cab" not in both.text
    assert "commuter" not in both.text


def test_the_detour_of_a_few_trips_is_withheld(report):
    page = report(closing("Works", 0), pairs=pairs(2, 100))
    assert "affects fewer than 5" in page.text
    assert "Extra distance in all (vehicle-km)|withheld|" in page.text
    assert page.widths(GAIN) == page.widths(LOSS) == [[]]


def test_counts_turn_the_report_into_vehicles(report):
    sites = shapely.points([place(600, 0), place(1400, 0)])
    counts = gpd.GeoDataFrame({"site": ["A", "B"], "AADT": [9000, 11000]}, geometry=sites, crs=4326)
    page = report(closing("Works", 0), counts=counts)
    assert "affects about 10,000 vehicles a day" in page.text
    assert re.search(r"\|A: Road \(id \d+\)\|9,000\|11,000\|6\.3\|", page.text)


def counted_at(*ys, vph):
    sites = shapely.points([place(600, y) for y in ys])
    return gpd.GeoDataFrame({"vph": vph}, geometry=sites, crs=4326)


def test_scaled_figures_show_how_few_trips_they_rest_on_and_give_no_withheld_one_back(report):
    counts = counted_at(0, QUIET_Y, vph=[200, 20])
    page = report(closing("Works", 0), pairs=pairs(20, 2), counts=counts)
    assert "about 200 vehicles an hour (scaled up from only 20 trips of the table)" in page.text
    assert "Trips affected|200*|" in page.text
    assert "One trip stands for 10 vehicles an hour. So “fewer than 5" in page.text
    assert "|20|fewer than 5 trips|withheld|" in page.text


def test_the_change_of_a_withheld_flow_is_the_range_that_its_neighbours_give(report):
    ends = [(*place(100, 0), *place(1900, 0)), (*place(1900, 0), *place(100, 0))]
    table = pd.DataFrame(ends, columns=["x1", "y1", "x2", "y2"])
    one_way = changes(("one_way", "", [(1600, 0), (400, 0)]), name="West")
    pages = [report(one_way, pairs=table.assign(count=[100 - west, west])) for west in (1, 2)]
    assert "Road, closed eastbound (id " in pages[0].text
    assert all("|100|fewer than 5|−95 to −100|" in page.text for page in pages)
    assert pages[0].widths(LOSS) == pages[1].widths(LOSS)


def test_the_distance_that_a_few_ends_move_is_withheld(report):
    short = changes(("close", "", [(1800, 0)]))
    assert "in a straight line" in report(short, pairs=pairs(6, 100)).text
    assert "in a straight line" not in report(short, pairs=pairs(2, 100)).text


def test_a_new_road_that_saves_nothing_is_explained_and_not_ranked(report):
    longer = changes(("new_road", "", [(800, 0), (1000, -120), (1200, 0)]), name="Link")
    page = report(longer, closing("South", 0), closing("North", QUIET_Y), pairs=pairs(400, 400))
    assert "So it brings no saving overall." in page.text
    assert "No option saves travel time. “Link” is not ranked" in page.text
    assert "Adds 470 m of new two-way road, which joins a road at its west end and" in page.text
    detour = re.search(r"each goes (\d+ m) farther", page.text)[1]
    assert f"Extra distance per affected trip|+{detour}|" in page.text


def test_changes_are_in_plain_words_and_a_one_way_has_arrows_over_its_new_speed(report):
    west = [(1600, 0), (400, 0)]
    shut = ("close", "", [(600, QUIET_Y)]), ("close", "", [(1000, QUIET_Y)])
    page = report(changes(("one_way", "", west), ("speed", "30", west), *shut))
    assert (
        "|Closes 800 m of road. Makes 1.2 km of road one-way: traffic can go only westbound. Sets a"
        " limit of 30 km/h on 1.2 km of road.|"
    ) in page.text
    [drawing] = re.findall(r'<svg class="map".*?</svg>', page.source)
    assert {abs(int(each)) for each in re.findall(r"rotate\((-?\d+)\)", drawing)} == {180}
    assert drawing.index('stroke-width="20.0"') < drawing.index(LOSS) < drawing.index('"arrow"')


def test_a_bad_name_or_an_existing_file_is_refused(towns, tmp_path):
    with pytest.raises(InputError, match=r"end it in \.html"):
        towns.scenario(closing("Works", 0), report=tmp_path / "report.pdf")
    (tmp_path / "old.html").write_text("mine", encoding="utf-8")
    with pytest.raises(OutputExistsError):
        towns.scenario(closing("Works", 0), report=tmp_path / "old.html")
