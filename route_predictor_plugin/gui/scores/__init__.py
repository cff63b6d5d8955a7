"""The Scores page: which model to trust."""
