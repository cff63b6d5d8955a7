"""OpenStreetMap's credit and server, shared by the dock and the engine."""

OSM_CREDIT = "© OpenStreetMap contributors, under the Open Database Licence"
OSM_COPYRIGHT_URL = "https://www.openstreetmap.org/copyright"
PUBLIC_SERVER = "https://overpass-api.de/api/interpreter"
#: The environment variable that names a server to use in place of the public one.
SERVER_VARIABLE = "ROUTE_PREDICTOR_OVERPASS"
