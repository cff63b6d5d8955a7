from route_predictor_plugin.gui.widgets.pasting import as_tab_separated


def test_figures_paste_as_numbers_and_names_never_as_formulas():
    rows = [["=1+1", "(3)", "+1,200\n+0.5/trip"], ["A\tB", "–", "−4"]]
    assert as_tab_separated(["Street", "Trips", "Extra km"], rows).splitlines() == [
        "Street\tTrips\tExtra km\t",
        "'=1+1\t3\t1,200\t'+0.5/trip",
        '"A\tB"\t–\t-4\t',
    ]
