"""Map matching and route prediction, without QGIS. `Study` is the way in."""

from .core.errors import InputError
from .study import Study

__all__ = ["InputError", "Study"]
