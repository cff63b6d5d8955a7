"""Blanks trimmed fixes and replaces ids by pseudonyms, before anything is matched or stored."""

import hashlib
import secrets
from dataclasses import replace

import numpy as np
import pandas as pd
from filelock import FileLock
from platformdirs import user_config_path

from ..core.arrays import Array, Bools, Ragged
from ..core.errors import InputError
from ..gps.trips import Fate, Trips

_KEY_BYTES = 32
_IDS = ("trip", "key", "first_part", "driver")


def secret_key() -> bytes:
    """This user's key to the pseudonyms. No study holds it, so guessed ids cannot be tested."""
    path = user_config_path("route-predictor") / "pseudonyms.key"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists() or path.stat().st_size < _KEY_BYTES:
                path.touch(0o600)
                path.write_bytes(secrets.token_bytes(_KEY_BYTES))
            return path.read_bytes()[:_KEY_BYTES]
    except OSError as error:
        raise InputError(
            f"The anonymising key cannot be kept in {path} ({error}); make its folder writable."
        ) from error


def pseudonym(name: str, key: bytes) -> str:
    if not name:
        return ""
    return hashlib.blake2b(name.encode(), key=key, digest_size=8).hexdigest()


def anonymised(trips: Trips, is_kept: Bools, key: bytes) -> Trips:
    """The same trips under pseudonyms, with no place or time left in any fix that is not kept.

    They come in the order of their pseudonyms, since the order of the real ids would hint at them.
    """
    fixes = Ragged(np.arange(len(trips.fate)), trips.lonlat.offsets)
    usable, kept = fixes.keep(trips.fate == Fate.USED), fixes.keep(is_kept)
    fate = trips.fate.copy()
    fate[usable.values], fate[kept.values] = Fate.TRIMMED, Fate.USED

    left, late_s = np.flatnonzero(kept.lengths), np.full(kept.rows, np.nan)
    first, first_kept = usable.values[usable.offsets[left]], kept.values[kept.offsets[left]]
    late_s[left] = np.nan_to_num(trips.time_s[first_kept] - trips.time_s[first]).round()
    table = trips.table.assign(
        departure=trips.table["departure"] + late_s.astype("timedelta64[s]"),
        **{name: _pseudonyms(trips.table[name], key) for name in _IDS},
    )
    order = np.argsort(table["trip"].to_numpy(object))
    positions = trips.lonlat.positions(order)
    shuffled = Trips(
        trips.lonlat.take(order),
        trips.time_s[positions],
        fate[positions],
        table.iloc[order].reset_index(drop=True),
    )
    is_dropped = shuffled.fate != Fate.USED
    shuffled.lonlat.values[is_dropped] = np.nan
    return replace(shuffled, time_s=np.where(is_dropped, np.nan, shuffled.time_s))


def _pseudonyms(names: pd.Series, key: bytes) -> Array:
    codes, distinct = pd.factorize(names)
    return np.array([pseudonym(name, key) for name in distinct], object)[codes]
