"""What the matched trips show: on each road, on one road, and at a junction."""
