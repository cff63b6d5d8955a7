"""BR², behaviour-based route recommendation, and the rivals in its paper."""
