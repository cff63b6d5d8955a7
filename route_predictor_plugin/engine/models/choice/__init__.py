"""Route choice: a recursive logit model (Fosgerau, Frejinger and Karlström, 2013).

A route's probability is proportional to e^(−cost). M is the roads × roads matrix that holds
e^(−cost) for each turn. The sum of e^(−cost) over all routes between two roads is an entry of
(I − M)⁻¹; its logarithm is called the log-sum.

- `model` answers queries. For one trip it finds a `corridor`, the `distribution` over its routes
  and their `central_route`. `bulk` sums over many trips at once, by way of `hubs`.
- `expectations` gives the mean time or length over all routes from one place, or to it, and `skims`
  gives them between many places.
- `training` starts from `typical` costs, and fits the weights of the terms in `features` to the
  `likelihood` of the driven routes, with the `optimiser`.
- `ordering`, `pattern`, `factors`, `solving` and `lanes` are the sparse solver for I − M.
"""
