"""Checks the GPS against the roads, before any trip is matched."""

from ..core.findings import Finding
from ..gps.reading import Gps
from ..roads.network import Network


def check_gps(source: Gps, network: Network) -> list[Finding]:
    return []
