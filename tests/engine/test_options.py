"""No input is ignored. tests/processing/test_options.py holds Processing to the same cases."""

import io
import json
from contextlib import redirect_stdout

import pytest

from route_predictor_plugin.engine.cli import main
from tests.engine.options import INPUTS, MAY_BE_REFUSED, REFUSED, in_python, write_findings


def on_the_command_line(verb, arguments, study, output):
    words = [verb.name.replace("_", "-"), *([study] if verb.study == "opens" else [])]
    for each in verb.inputs:
        if each.name not in arguments:
            continue
        value = arguments[each.name]
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        if each.is_required and each.kind != "place":
            words.append(text)
        else:
            words.append(f"--{(each.option or each.name).replace('_', '-')}={text}")
    if verb.name == "inspect":
        with redirect_stdout(io.StringIO()) as printed:
            status = main([*map(str, words), "--json"])
        write_findings(json.loads(printed.getvalue())["findings"], output)
        return status == 0
    if verb.name == "sample":
        words.append(output)
    elif verb.outputs or verb.files or verb.study != "opens":
        words += ["-o", output]
    return main(list(map(str, words))) == 0


@pytest.mark.parametrize(("verb", "name"), INPUTS)
def test_an_input_changes_the_answer_alike_in_python_and_on_the_command_line(
    option_town, verb, name
):
    usual, other = option_town.case(verb, name)
    expected = option_town.outcome(in_python, verb, other)
    assert option_town.outcome(in_python, verb, usual) not in (REFUSED, expected)
    assert expected != REFUSED or (verb, name) in MAY_BE_REFUSED
    assert option_town.outcome(on_the_command_line, verb, other) == expected
