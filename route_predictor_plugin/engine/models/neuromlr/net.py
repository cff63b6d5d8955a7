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
    lipschitz: bool = True
    gcn: bool = True
    traffic: bool = True
    attention: bool = False


class Decisions(NamedTuple):
    """Drivers at the end of a road, each with some options for the next."""

    junctions: Tensor  #: (decisions, 4): the road's two, then the destination's two.
    traffic: Tensor  #: (decisions,): a row of the traffic vectors.
    owner: Tensor  #: (options,): the decision that each option belongs to.
    onto: Tensor  #: (options,): the junction that it leads to.


class Convolution(nn.Module):
    """Multiplies by a symmetric sparse matrix, in a way that every device supports."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.tensor(matrix.indices).long(), persistent=False)
        self.starts = nn.Buffer(torch.tensor(matrix.indptr[:-1]).long(), persistent=False)
        self.shares = nn.Buffer(torch.tensor(matrix.data).float(), persistent=False)

    def multiply(self, rows: Tensor) -> Tensor:
        shares = self.shares.to(rows.dtype)
        return functional.embedding_bag(
            self.columns, rows.detach(), self.starts, mode="sum", per_sample_weights=shares
        )

    def forward(self, rows: Tensor) -> Tensor:
        return _Symmetric.apply(rows, self)


class _Symmetric(torch.autograd.Function):
    """A symmetric product is its own gradient, which is far cheaper than the general one."""

    @staticmethod
    def forward(context: Any, rows: Tensor, convolution: Convolution) -> Tensor:
        context.convolution = convolution
        return convolution.multiply(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.convolution.multiply(gradient.contiguous()), None


class Encoder(nn.Module):
    """Gives every junction a vector. Only its output is needed after training."""

    def __init__(self, start: Tensor, convolution: sparse.csr_array, variant: Variant) -> None:
        super().__init__()
        self.embedding = nn.Parameter(start)
        self.convolution = Convolution(convolution)
        layers = _GCN_LAYERS if variant.gcn else 0
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(layers))

    def forward(self) -> Tensor:
        vectors: Tensor = self.embedding
        for depth, layer in enumerate(self.layers):
            vectors = self.convolution(layer(vectors.relu() if depth else vectors))
        # Averaging blurs neighbours together, and a turn is a choice between neighbours.
        return vectors + self.embedding.to(vectors.dtype) if self.layers else vectors


class Scorer(nn.Module):
    """The MLP. Its first layer is linear, so it is a sum of rows from one table per input."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(WIDTH, _JUNCTION_INPUTS * WIDTH, bias=False)
        self.traffic = nn.Linear(COMPONENTS, WIDTH)
        self.hidden = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(_HIDDEN_LAYERS - 1))
        self.last = nn.Linear(WIDTH, 1, bias=False)
        # Traffic starts with no say, and gains only what the trips give it.
        nn.init.zeros_(self.traffic.weight)

    def tables(self, junctions: Tensor, traffic: Tensor) -> Tensor:
        """All that does not depend on the query: rows for the junctions, then for the traffic."""
        return torch.cat([self.traffic(traffic), self.first(junctions).view(-1, WIDTH)])

    def first_layer(self, tables: Tensor, decisions: Decisions, hours: int) -> Tensor:
        inputs = torch.arange(_JUNCTION_INPUTS - 1, device=tables.device)
        rows = hours + decisions.junctions * _JUNCTION_INPUTS + inputs
        shared = functional.embedding_bag(
            torch.column_stack([rows, decisions.traffic]), tables, mode="sum"
        )
        own = tables.index_select(0, hours + decisions.onto * _JUNCTION_INPUTS + len(inputs))
        return own.add_(shared.index_select(0, decisions.owner))

    def forward(self, tables: Tensor, decisions: Decisions, hours: int) -> Tensor:
        """Each option's negative log-probability."""
        rows = self.first_layer(tables, decisions, hours).relu_()
        for layer in self.hidden:
            rows = layer(rows).relu_()
        scores, owner = self.last(rows).float().squeeze(1), decisions.owner
        zeros = scores.new_zeros(len(decisions.traffic))
        scores = (
            scores
            - zeros.scatter_reduce(0, owner, scores.detach(), "amax", include_self=False)[owner]
        )
        return zeros.index_add(0, owner, scores.exp()).log().index_select(0, owner) - scores


class AttentionScorer(Scorer):
    """Mixes the inputs by attention first (the paper's appendix N), so it can use no tables."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear((_JUNCTION_INPUTS + 1) * WIDTH, WIDTH)
        self.importance = nn.Linear(WIDTH, 2, bias=False)

    def tables(self, junctions: Tensor, traffic: Tensor) -> Tensor:
        return torch.cat([self.traffic(traffic), junctions])

    def first_layer(self, tables: Tensor, decisions: Decisions, hours: int) -> Tensor:
        shared = torch.column_stack([hours + decisions.junctions, decisions.traffic])
        rows = torch.column_stack([shared[decisions.owner], hours + decisions.onto])
        inputs = functional.embedding(rows, tables)
        asking, asked = functional.embedding(rows, self.importance(tables)).unbind(2)
        attention = (asking[:, :, None] + asked[:, None, :]).relu().softmax(2)
        return self.first((attention @ inputs).relu().flatten(1))


def make_scorer(variant: Variant) -> Scorer:
    return AttentionScorer() if variant.attention else Scorer()
