import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.reading.columns import find_column, numbers, read_table, texts
from tests.engine.inputs import drive, east, road_layer


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", " -2 ", "", "n/a", "1e3"], [1.5, -2, np.nan, np.nan, 1000]),
        (["1,5", "−2,25", "1.234,5", "1.000"], [1.5, -2.25, 1234.5, 1000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1 234", "1,234,567"], [1234, 1_234_567]),
        (["(8.6)", "8.6-", "\uff11\uff12", "inf"], [-8.6, -8.6, 12, np.nan]),
        ([1, None, "2"], [1, np.nan, 2]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, expected):
    assert numbers(pd.Series(cells)).tolist() == pytest.approx(expected, nan_ok=True)


def test_a_comma_that_could_be_either_is_refused():
    with pytest.raises(InputError, match="'1,234' could mark decimals or thousands"):
        numbers(pd.Series(["1,234", "12"]))


def test_a_column_is_found_by_the_first_alias_that_fits():
    frame = pd.DataFrame(columns=["Trips", " Origin-Zone ", "Count (per day)"])
    assert find_column(frame, "count", "trips") == "Count (per day)"
    assert find_column(frame, "origin_zone") == " Origin-Zone "
    assert find_column(frame, "origin") is None


def test_a_small_table_keeps_its_cells_as_typed(tmp_path):
    (tmp_path / "od.csv").write_text("Morning peak\n\nfrom;to;count\n007;B;1,5\n;;\nA;B;2\n")
    assert read_table(tmp_path / "od.csv").to_dict("list") == {
        "from": ["007", "A"],
        "to": ["B", "B"],
        "count": ["1,5", "2"],
    }


def test_a_header_may_hold_numbers(tmp_path):
    (tmp_path / "od.csv").write_text("from,to,2019,2024\nA,B,1,2\n")
    assert list(read_table(tmp_path / "od.csv")) == ["from", "to", "2019", "2024"]


def test_a_layer_keeps_its_crs_and_its_large_ids(tmp_path):
    ids = pd.array([2**53 + 1, None], "Int64")
    road_layer(east(2), east(3), id=ids).to_crs(3763).to_file(tmp_path / "z.gpkg")
    frame = read_table(tmp_path / "z.gpkg")
    assert (frame.crs.to_epsg(), frame["id"][0]) == (3763, 2**53 + 1)
    assert frame.length.tolist() == pytest.approx([100, 200], abs=0.1)


def test_fields_are_proposed_with_the_columns_that_reading_needs():
    roads = road_layer(east(2), fclass=["primary"], ONEWAY="F", bridge="F", surface="paved")
    gps = drive(east(4), cab="a", occupied=[1, 1, 0, 0], fare=3)
    proposal = Study.propose_fields(roads, gps)
    chosen = [proposal[name] for name in ("road_class", "direction", "driver", "trip", "status")]
    assert chosen == ["fclass", "ONEWAY", "cab", None, "occupied"]
    assert proposal["status_values"] == ["0", "1"]
    assert set(proposal["road_fields"]) - set(proposal["road_columns"]) == {"surface"}
    assert set(proposal["gps_fields"]) - set(proposal["gps_columns"]) == {"fare"}
    assert Study.propose_fields(gps=gps, driver="")["driver"] is None


def test_times_with_a_zone_are_text_with_their_offset():
    times = pd.Series([pd.Timestamp("2024-07-15 08:30", tz="Europe/Lisbon"), pd.NaT])
    assert texts(times).to_pylist() == ["2024-07-15 08:30:00+01:00", ""]


@pytest.mark.parametrize("rows_before", [0, 20_000])
def test_text_that_is_not_utf8_is_refused_wherever_it_stands(tmp_path, rows_before):
    text = "from,to\n" + "Zone 1,Zone 2\n" * rows_before + "Zone 1,Praça\n"
    (tmp_path / "od.csv").write_text(text, encoding="utf-8-sig")
    assert read_table(tmp_path / "od.csv").iloc[-1].to_dict() == {"from": "Zone 1", "to": "Praça"}
    (tmp_path / "od.csv").write_text(text, encoding="cp1252")
    with pytest.raises(InputError, match=r"od\.csv is not UTF-8 text"):
        read_table(tmp_path / "od.csv")
