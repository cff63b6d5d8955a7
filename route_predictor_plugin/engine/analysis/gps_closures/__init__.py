"""Finds closures in the GPS, and tests the model's diversion against the one that was driven."""
