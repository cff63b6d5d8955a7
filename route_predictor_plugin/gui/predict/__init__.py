"""The Predict page: routes between two markers, closures and flows."""
