"""A scenario: a layer of changes to the roads, and the network and models that follow from it."""
