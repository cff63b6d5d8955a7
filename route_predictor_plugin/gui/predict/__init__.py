"""The Predict page: each model's route between two markers."""
