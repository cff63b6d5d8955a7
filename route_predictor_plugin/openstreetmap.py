"""What the dock and the engine both say of OpenStreetMap."""

OSM_CREDIT = "© OpenStreetMap contributors, under the Open Database Licence"
OSM_COPYRIGHT_URL = "https://www.openstreetmap.org/copyright"
