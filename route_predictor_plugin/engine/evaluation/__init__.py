"""Scores of predicted routes against driven ones."""
