"""The neural network: junction embeddings, a GCN, and an MLP that scores each next road."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from .traffic import COMPONENTS

WIDTH = 128
_GCN_LAYERS = 2
_HIDDEN_LAYERS = 3
_JUNCTION_INPUTS = 5  #: Two for the road, two for the destination, and where the next road leads.


@dataclass(frozen=True)
class Variant:
    """Which parts the network has. The defaults are the paper's; the others are its ablations."""

    lipschitz: bool = True
    gcn: bool = True
    traffic: bool = True
    attention: bool = False


class Decisions(NamedTuple):
    """A batch of decisions, with the options of all of them end to end."""

    junctions: Tensor  #: (decisions, 4): the road's two, then the destination's two.
    traffic: Tensor  #: (decisions, `COMPONENTS`): the traffic vector.
    owner: Tensor  #: (options,): the decision that each option belongs to.
    onto: Tensor  #: (options,): the junction that it leads to.


class Convolution(nn.Module):
    """Multiplies by a symmetric CSR matrix, using `embedding_bag`, which all our devices have."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.tensor(matrix.indices).long(), persistent=False)
        self.offsets = nn.Buffer(torch.tensor(matrix.indptr[:-1]).long(), persistent=False)
        self.entries = nn.Buffer(torch.tensor(matrix.data).float(), persistent=False)

    def multiply(self, rows: Tensor) -> Tensor:
        entries = self.entries.to(rows.dtype)
        return functional.embedding_bag(
            self.columns, rows.detach(), self.offsets, mode="sum", per_sample_weights=entries
        )

    def forward(self, rows: Tensor) -> Tensor:
        return _Symmetric.apply(rows, self)


class _Symmetric(torch.autograd.Function):
    """The gradient of A·x is Aᵀ·g, which for a symmetric A is the forward product again. That is
    far cheaper than the backward pass of `embedding_bag`."""

    @staticmethod
    def forward(context: Any, rows: Tensor, convolution: Convolution) -> Tensor:
        context.convolution = convolution
        return convolution.multiply(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.convolution.multiply(gradient.contiguous()), None


class _SumOfRows(torch.autograd.Function):
    """For each row of `rows`, the sum of the tables' rows that it lists.

    Its gradient is added straight to `tables.grad`, which must exist. torch's own lookups would
    each return a new gradient as large as the tables, however few rows they read.
    """

    @staticmethod
    def forward(context: Any, tables: Tensor, rows: Tensor) -> Tensor:
        context.tables, context.rows = tables, rows
        if rows.shape[1] == 1:
            return tables.index_select(0, rows[:, 0])
        return functional.embedding_bag(rows, tables.detach(), mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None]:
        total = context.tables.grad
        gradient = gradient.to(total.dtype)
        for column in context.rows.T.contiguous():
            total.index_add_(0, column, gradient)
        return None, None


class Encoder(nn.Module):
    """Gives every junction a vector. Only its output is needed after training."""

    def __init__(self, embedding: Tensor, convolution: sparse.csr_array, variant: Variant) -> None:
        super().__init__()
        self.embedding = nn.Parameter(embedding)
        self.convolution = Convolution(convolution)
        layers = _GCN_LAYERS if variant.gcn else 0
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(layers))

    def forward(self, dtype: torch.dtype = torch.float32) -> Tensor:
        vectors = embedding = self.embedding.to(dtype)
        for depth, layer in enumerate(self.layers):
            vectors = self.convolution(layer(vectors.relu_() if depth else vectors))
        # A skip connection: the GCN makes neighbours alike, but a turn must tell them apart.
        return vectors.add_(embedding) if self.layers else vectors


class Scorer(nn.Module):
    """The MLP. Its first layer is linear in its concatenated inputs. So each junction's product
    with an input's weights is computed once, as a table, and the layer sums rows of the tables."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(WIDTH, _JUNCTION_INPUTS * WIDTH, bias=False)
        self.traffic = nn.Linear(COMPONENTS, WIDTH)
        self.hidden = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(_HIDDEN_LAYERS - 1))
        self.last = nn.Linear(WIDTH, 1, bias=False)
        # With zero initial weights, traffic has an effect only if training finds one.
        nn.init.zeros_(self.traffic.weight)

    def tables(self, junctions: Tensor) -> Tensor:
        """`_JUNCTION_INPUTS` rows for each junction. They do not depend on the query."""
        return self.first(junctions).view(-1, WIDTH)

    def first_layer(self, tables: Tensor, decisions: Decisions) -> Tensor:
        last_input = _JUNCTION_INPUTS - 1
        inputs = torch.arange(last_input, device=tables.device)
        per_decision = _SumOfRows.apply(tables, decisions.junctions * _JUNCTION_INPUTS + inputs)
        per_decision.add_(self.traffic(decisions.traffic))
        onto_rows = decisions.onto * _JUNCTION_INPUTS + last_input
        per_option = _SumOfRows.apply(tables, onto_rows[:, None])
        return per_option.add_(per_decision.index_select(0, decisions.owner))

    def forward(self, tables: Tensor, decisions: Decisions) -> Tensor:
        """Each option's negative log-probability."""
        rows = self.first_layer(tables, decisions).relu_()
        for layer in self.hidden:
            rows = layer(rows).relu_()
        scores, owner = self.last(rows).float().squeeze(1), decisions.owner
        zeros = scores.new_zeros(len(decisions.traffic))
        # Log-softmax within each decision. Subtracting its highest score prevents overflow.
        highest = zeros.scatter_reduce(0, owner, scores.detach(), "amax", include_self=False)
        scores = scores - highest[owner]
        return zeros.index_add(0, owner, scores.exp()).log().index_select(0, owner) - scores


class AttentionScorer(Scorer):
    """Mixes the inputs by attention first (the paper's appendix N), so its tables hold the
    inputs themselves, and the first layer runs for every option."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear((_JUNCTION_INPUTS + 1) * WIDTH, WIDTH)
        self.importance = nn.Linear(WIDTH, 2, bias=False)

    def tables(self, junctions: Tensor) -> Tensor:
        return junctions.clone()  # Training overwrites the tables.

    def first_layer(self, tables: Tensor, decisions: Decisions) -> Tensor:
        def vectors(junctions: Tensor) -> Tensor:
            return _SumOfRows.apply(tables, junctions.reshape(-1, 1)).view(
                len(junctions), -1, WIDTH
            )

        traffic = self.traffic(decisions.traffic)[:, None]
        shared = torch.cat([vectors(decisions.junctions), traffic], 1)
        inputs = torch.cat([shared.index_select(0, decisions.owner), vectors(decisions.onto)], 1)
        queries, keys = self.importance(inputs).unbind(2)
        attention = (queries[:, :, None] + keys[:, None, :]).relu().softmax(2)
        return self.first((attention @ inputs).relu().flatten(1))


def make_scorer(variant: Variant) -> Scorer:
    return AttentionScorer() if variant.attention else Scorer()
