"""The names by which every reader recognises a field, best first: see `columns.find_column`."""

X = (
    *("longitude", "lon", "lng", "long", "gps_longitude", "gps_lon", "lon_deg"),
    *("x", "x_coord", "easting"),
)
Y = ("latitude", "lat", "gps_latitude", "gps_lat", "lat_deg", "y", "y_coord", "northing")
TRIP = (
    *("trip_id", "trip", "trajectory_id", "traj_id", "trajectory", "track_id", "trace_id"),
    *("ride_id", "journey_id", "order_id", "trip_no", "tid", "track_fid", "shape_id"),
)
DRIVER = (
    *("driver_id", "driver", "vehicle_id", "vehicle", "veh_id", "taxi_id", "taxi", "cab_id", "cab"),
    *("user_id", "user", "uid", "rider_id", "rider", "person_id", "device_id", "device", "car_id"),
    *("bike_id", "bus_id", "truck_id", "unit_id", "plate", "imei", "agent_id", "driver_name"),
)
_INSTANT = (
    *("timestamp", "datetime", "time", "gps_time", "time_utc", "utc_time", "timestamp_utc", "utc"),
    *("local_time", "recorded_at", "unix_time", "epoch", "timestamp_ms", "time_ms"),
)
#: Names that can only mean the start of a trip.
START = (
    *("departure", "departure_time", "depart_time", "dep_time", "depart", "departure_utc"),
    *("start_time", "started_at", "start_datetime", "pickup_datetime", "pickup_time", "begin"),
    "at",
)
#: The time of a fix.
TIME = (*_INSTANT, "time_s", "ts", "t", "seconds", "elapsed", "elapsed_s", *START)
#: The time at which a whole trip starts.
DEPARTURE = (*START, *_INSTANT)
DATE = ("date", "gps_date", "start_date", "departure_date")
#: The number of trips that a row stands for.
COUNT = (
    *("count", "trips", "trip_count", "trips_count", "num_trips", "n_trips", "number_of_trips"),
    *("total_trips", "flow", "demand", "volume", "weight", "total", "n"),
)
#: Fields that only number the rows: a GeoPackage's `fid`, and ours in a layer copied from QGIS.
ROW_NUMBER = ("fid", "route_predictor_row")
