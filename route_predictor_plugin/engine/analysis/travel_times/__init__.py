"""Expected travel times over the routes that drivers take: matrices and catchments."""
