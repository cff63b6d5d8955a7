"""Matched routes, and what follows from them: the split, journeys, speeds and overlap."""
