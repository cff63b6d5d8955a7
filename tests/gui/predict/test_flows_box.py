def test_a_question_about_the_table_is_answered_with_a_button_and_remembered(
    planner, ends, tmp_path
):
    flows, path = planner.predict.flows, tmp_path / "pairs.csv"
    coordinates = ",".join(str(value) for place in ends for value in place)
    rows = f"from_lon,from_lat,to_lon,to_lat,car_trips,van_trips\n{coordinates},7,3\n"
    path.write_text(rows, encoding="utf-8")
    flows.pairs.set_path(str(path))
    planner.press(flows.run_button)
    assert [each.text() for each in flows.question.buttons] == [
        "car_trips",
        "van_trips",
        "Each row is one trip",
    ]
    planner.press(flows.question.buttons[-1])
    planner.workspace.recall()
    planner.wait()
    planner.press(flows.run_button)
    assert flows.totals.said.startswith("Of 1 trips")

    flows.settings.widget("count").setText("van_trips")
    planner.press(flows.run_button)
    assert flows.totals.said.startswith("Of 3 trips")
    assert "Count: van_trips" in flows.findings.said
    assert not flows.question.buttons

    flows.pairs.set_path(str(path.rename(tmp_path / "other.csv")))
    assert flows.settings_state() == {}
