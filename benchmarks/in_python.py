"""Times one verb of `Study`, or some clicks, in a fresh Python that has imported the engine."""

import json
import sys
import time

import numpy as np

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.core.errors import NoRouteError

_CLICKS = 150


def clicks(study: Study) -> dict[str, float]:
    """The 95th percentile in milliseconds, between the ends of test trips, with all models."""
    study.warm()
    names = study.summary().test_trips[:_CLICKS]
    kinds = "click", "with road use", "with a closure", "with a new road, made anew"
    times_ms: dict[str, list[float]] = {kind: [] for kind in kinds}
    for trip in [study.predict_trip(name, models=["choice"]) for name in names]:
        route = trip.routes[0].roads
        closure = {"spread": True, "closed": route[len(route) // 2 :][:1]}
        line = {"type": "LineString", "coordinates": [trip.origin, trip.destination]}
        new_road = {"features": [{"properties": {"change": "new_road"}, "geometry": line}]}
        asked = {}, {"spread": True}, closure, {"spread": True, "scenario": new_road}
        for times, options in zip(times_ms.values(), asked, strict=True):
            # Another driver each time, so that nothing is remembered from the click before.
            driver = study.contents.drivers[len(options) + len(times) % 5]
            began_s = time.perf_counter()
            try:
                study.predict(trip.origin, trip.destination, at=trip.at, driver=driver, **options)
            except NoRouteError:
                continue
            times.append(1000 * (time.perf_counter() - began_s))
    return {name: float(np.percentile(times, 95)) for name, times in times_ms.items()}


def main(verb: str, arguments: str) -> None:
    began_s = time.perf_counter()
    if verb == "clicks":
        print(json.dumps(clicks(Study("study"))))
        return
    needs_study = verb not in ("inspect", "match", "import_routes", "import_roads")
    owner = Study("study") if needs_study else Study
    getattr(owner, verb)(**json.loads(arguments))
    print(time.perf_counter() - began_s)


if __name__ == "__main__":
    main(*sys.argv[1:])
