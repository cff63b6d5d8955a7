"""A small sample city whose busiest avenue closes twice, matched and trained."""

import geopandas as gpd
import numpy as np
import shapely

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.sample.city import City

SPANS = ["2024-03-05T09:30..2024-03-07T16:00", "2024-03-12T11:10..2024-03-14T19:00"]


class ClosedTown:
    def __init__(self, folder):
        city = City(scale=0.3)
        self.roads = city.busiest_avenue()
        routes = city.routes()
        users = city.trips[routes.sums(np.isin(routes.values, self.roads)) > 0]
        self.turned_away = [users["departure"].between(*each.split("..")).sum() for each in SPANS]
        for span in SPANS:
            city.close(self.roads, *map(np.datetime64, span.split("..")))
        self.study = Study.match(city.streets, city.fixes(), folder / "closed town")
        self.study.train(models=["choice"])
        self._files = [folder / "closed avenue.gpkg", folder / "open street.gpkg"]
        network = city.network
        for road, file in zip((self.roads[:1], np.array([0])), self._files, strict=True):
            middle = network.to_lonlat(network.point_at(road, network.length_m[road] / 2))
            gpd.GeoDataFrame(geometry=shapely.points(middle), crs=4326).to_file(file)

    def cases(self, verb):
        """The usual arguments, and each input's other value; see `options.Town`."""
        if verb == "find_closures":
            return {}, {"period": (SPANS[0], {})}
        known = {"closed": self._files[0], "period": SPANS[0]}
        return {}, {
            "closure": (2, {"closure": 1}),
            "closed": (self._files[1], known),
            "period": (SPANS[1], known),
        }
