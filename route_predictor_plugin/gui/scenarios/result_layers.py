"""The layers of a run: each option's change in traffic, all on one scale, and the counts."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ...layers import COUNT_FIT, Answer
from ..map import project_layers
from ..map.answer_layers import rows_of
from ..map.study_styles import LEAST_FLOW_CHANGE, style_flow_change
from .styles import style_counts

_EFFECT, _COUNTS = "effect", "counts"


def draw_options(answer: Answer, file: Path, scenario_ids: Sequence[str], inputs: str) -> None:
    """Replace the last run's layers. A layer's role ends with the id of its scenario's layer."""
    project_layers.remove(project_layers.find(_EFFECT))
    largest = answer["largest_change"] or 1.0
    options = list(zip(answer["options"], scenario_ids, strict=True))
    for option, scenario_id in reversed(options):  # A new layer goes on top.
        title = tr("{}: change in {} ({})").format(option["name"], answer["demand"]["unit"], inputs)
        layer = open_layer(file, title)
        # A layer's filter is SQL, in which only the quote is escaped, unlike in an expression.
        is_option = "\"option\" = '{}'".format(option["name"].replace("'", "''"))
        # Most roads hardly change, and QGIS draws much sooner if it need not fetch them.
        layer.setSubsetString(f'{is_option} AND abs("change") >= {LEAST_FLOW_CHANGE * largest}')
        layer.setReadOnly(True)
        style_flow_change(layer, largest)
        project_layers.add(layer, f"{_EFFECT}/{scenario_id}")


def draw_counts(answer: Answer | None) -> None:
    rows = [each for each in rows_of(COUNT_FIT, answer) if each["place"]]
    if rows:
        project_layers.draw(_COUNTS, COUNT_FIT, rows, style_counts)
    else:
        project_layers.remove(project_layers.find(_COUNTS))


def show_only(scenario_id: str) -> None:
    """Show this scenario's map, if it has one, and hide every other map of a change."""
    for layer in project_layers.find(_EFFECT):
        is_wanted = project_layers.role_of(layer) == f"{_EFFECT}/{scenario_id}"
        project_layers.reveal(layer, is_visible=is_wanted)


def mark_stale(scenario_ids: Collection[str]) -> None:
    """Say so in the layers' names, so that a printed legend does too."""
    mark = tr("Out of date") + " – "
    for layer in project_layers.find(_EFFECT):
        is_stale = project_layers.role_of(layer).removeprefix(f"{_EFFECT}/") in scenario_ids
        if layer.name().startswith(mark) != is_stale and not project_layers.is_changed(layer):
            layer.setName(mark + layer.name() if is_stale else layer.name().removeprefix(mark))
            layer.setOpacity(layer.opacity() * (0.5 if is_stale else 2))
            project_layers.accept_changes(layer)
            layer.triggerRepaint()
