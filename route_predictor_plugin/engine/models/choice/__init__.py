"""Route choice: a recursive logit with a learned cost for every road and turn."""
