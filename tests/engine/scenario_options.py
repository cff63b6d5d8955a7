"""The cases of `options.py` for the scenario verb."""

from tests.engine.table_options import counts_cases, pairs_cases


def scenario_cases(folder, pairs, asking):
    """For each input: its other value, and what both calls need for that to matter."""
    with_pairs = {name: asking[name] for name in ("pairs", "zones", "at")} | pairs_cases(folder)
    return {name: (value, pairs | needed) for name, (value, needed) in with_pairs.items()} | {
        "changes": (folder / "stops.gpkg", {}),
        "compare": ([str(folder / "stops.gpkg")], {}),
        "period": ("7-10", {}),
        **counts_cases(folder),
    }
