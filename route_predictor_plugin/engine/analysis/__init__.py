"""Answers from a trained study."""
