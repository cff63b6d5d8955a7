"""The files and cases of `options.py` for the settings of routes, pairs, zones and counts."""

import geopandas as gpd
import pandas as pd
import shapely

from route_predictor_plugin.settings import ZoneSettings, describe


def write_routes(folder, routes):
    routes = routes.assign(driver="Zé")
    routes.to_csv(folder / "cp1252 routes.csv", index=False, encoding="cp1252")
    routes.assign(n=1).to_csv(folder / "bare routes.csv", index=False, header=False)
    others = {"back": routes["roads"].to_numpy()[::-1], "label": "x", "left": "04/05/2024 08:30"}
    routes.assign(**others).to_csv(folder / "wide routes.csv", index=False)
    write_sheets(folder / "routes.xlsx", first=routes, second=routes[1:])


def write_sheets(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            rows.to_excel(book, sheet_name=name, index=False)


def routes_cases(folder):
    wide = {"routes": folder / "wide routes.csv"}
    return {
        "encoding": ("cp1251", {"routes": folder / "cp1252 routes.csv", "encoding": "cp1252"}),
        "columns": (
            "roads,other,driver",
            {"routes": folder / "bare routes.csv", "columns": "roads,driver,other"},
        ),
        "date_order": ("month-first", wide | {"departure": "left", "date_order": "day-first"}),
        "road_list": ("back", wide),
        "trip": ("label", wide),
        "driver": ("label", wide),
        "departure": ("left", wide | {"date_order": "day-first"}),
        "routes_layer": ("second", {"routes": folder / "routes.xlsx"}),
    }


def write_pairs(folder, places):
    """The byte E9 is é in cp1252 and й in cp1251."""
    pairs = pd.DataFrame({"origin": ["a"], "destination": "b", "count": "1.200", "more": 7})
    pairs.assign(left="04/05/2024 08:30").to_csv(folder / "wide.csv", index=False, sep=";")
    pairs.to_csv(folder / "bare.csv", index=False, header=False)
    write_sheets(folder / "pairs.xlsx", first=pairs, second=pairs.assign(count=3))
    (folder / "cp1252 pairs.csv").write_text("origin,destination\na,é\n", encoding="cp1252")
    (folder / "utf8 pairs.csv").write_text("origin,destination\na,é\nй,a\n", encoding="utf-8")
    zones = gpd.GeoDataFrame(geometry=shapely.points(places), crs=4326)
    named = zones.assign(zone=["a", "b", "c"], code=["a", "c", "b"])
    named.to_file(folder / "two zones.gpkg", layer="two ids")
    named.assign(zone=named["code"]).to_file(folder / "two zones.gpkg", layer="swapped")
    zones.assign(zone=["a", "é", "й"]).to_file(folder / "accented zones.gpkg")
    zones.assign(zone=["a", "é", "c"]).to_csv(folder / "zones.csv", index=False, encoding="cp1252")
    counts = zones.assign(aadt=[900, 500, 700], cars=[800, 300, 400])
    counts.to_file(folder / "counts.gpkg")
    counts.to_file(folder / "two counts.gpkg", layer="all")
    counts[:2].to_file(folder / "two counts.gpkg", layer="fewer")
    spaced = counts.assign(aadt=["1\xa0900", "500", "700"])  # No number in cp437.
    spaced.to_csv(folder / "counts.csv", index=False, encoding="cp1252")


def counts_cases(folder):
    counts = {"counts": folder / "counts.gpkg"}
    return {
        "counts": (folder / "counts.gpkg", {}),
        "count_field": ("cars", counts),
        "count_hours": (1, counts),
        "count_direction": ("one", counts),
        "counts_crs": ("+proj=longlat +ellps=WGS84 +towgs84=0,150,0 +type=crs", counts),
        "counts_layer": ("fewer", {"counts": folder / "two counts.gpkg", "counts_layer": "all"}),
        "counts_encoding": (
            "cp437",
            {"counts": folder / "counts.csv", "counts_encoding": "cp1252"},
        ),
    }


def pairs_cases(folder):
    wide = {"pairs": folder / "wide.csv", "decimal_mark": "comma"}
    two_ids = {"zones": folder / "two zones.gpkg", "zones_layer": "two ids", "zone_id": "zone"}
    return {
        "encoding": (
            "cp1251",
            {
                "pairs": folder / "cp1252 pairs.csv",
                "zones": folder / "accented zones.gpkg",
                "encoding": "cp1252",
            },
        ),
        "columns": (
            "origin,destination,other,count",
            {"pairs": folder / "bare.csv", "columns": "origin,destination,count,other"},
        ),
        "date_order": ("month-first", wide | {"departure": "left", "date_order": "day-first"}),
        "count": ("more", wide),
        "ends": ("destination,origin", {}),
        "departure": ("left", wide | {"date_order": "month-first"}),
        "zone_id": ("code", two_ids),
        "zone_radius_m": (600, {}),
        "pairs_crs": ("+proj=longlat +ellps=WGS84 +towgs84=0,150,0 +type=crs", {}),
        "decimal_mark": ("point", wide),
        "pairs_layer": ("second", {"pairs": folder / "pairs.xlsx"}),
        "zones_layer": ("swapped", two_ids),
        "zones_encoding": (
            "cp1251",
            {
                "pairs": folder / "utf8 pairs.csv",
                "zones": folder / "zones.csv",
                "zones_encoding": "cp1252",
            },
        ),
    }


def matrix_cases(folder):
    of_pairs = pairs_cases(folder)
    cases = {"period": ("7-10", {})}
    for setting in describe(ZoneSettings):
        value, needed = of_pairs[setting.name]
        cases[setting.name] = value, {name: needed[name] for name in needed.keys() - {"pairs"}}
    return cases
