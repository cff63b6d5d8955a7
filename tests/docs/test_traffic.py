"""Runs the commands of the manual's page on traffic."""

import shlex

import pandas as pd

from route_predictor_plugin.engine.cli import main
from tests.docs.test_pages import example


def test_the_commands_run_and_print_what_they_write(matched_study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in example("traffic.md", "sh").splitlines():
        _, command, _, *options = shlex.split(line)
        assert main([command, str(matched_study.folder), *options]) == 0
    printed = capsys.readouterr().out
    assert f"Observed trips: {pd.read_csv('hours.csv')['trips'].sum()}\n" in printed
    busiest = pd.read_csv("turns.csv").nlargest(1, "trips").iloc[0]
    assert busiest["period"] == "weekdays"
    assert "{trips}  {from_arm} to {to_arm}, {turn}".format_map(busiest) in printed
