"""From edges of any type to a fit: choose K if need be, fit, and place further nodes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from .._threads import Threads
from .._typing import Bools, Floats, Ints
from ._attributes import fit_attributes, follow_graph
from ._choice import TYPICAL_K, choose
from ._components import (
    ComponentRule,
    Factorization,
    PartFit,
    Subnetwork,
    assemble,
    fit_by_search,
    fit_left_out,
    fit_parts,
    large_components,
)
from ._directed import ByArrows, DirectedNetwork, both_ways
from ._embedding import is_too_many_for_cone
from ._inputs import Edges, NewEdges
from ._likelihood import refit_connectivity
from ._methods import fit_partition
from ._network import capped, weight_cap
from ._products import SparseOperator
from ._rules import WithAttributes
from ._tokens import Tokenizer

_MOST_MEMBERSHIPS = 3 * 10**7  # nodes times communities, that a chosen K may come to


class Chosen(NamedTuple):
    """A fit whose K was chosen, the K of each level, and the criterion at each K."""

    fit: Factorization
    levels: dict[str, int]
    table: pd.DataFrame
    n_main: int  # coarse communities, without those of small components


class GraphFitter:
    """Fits one graph; the factors of a bipartite graph's columns follow those of its rows.

    Each stage draws its random numbers afresh from the seed, so none depends on what ran before.
    """

    def __init__(
        self, edges: Edges, n_communities: int, method: str, threads: Threads, seed: int
    ) -> None:
        self._edges, self._method, self._threads, self._seed = edges, method, threads, seed
        adjacency, random = edges.to_adjacency(), np.random.default_rng(seed)
        self._cap = np.inf if method == "paper" else weight_cap(adjacency, n_communities, random)
        self._adjacency, self._n_nodes = capped(adjacency, self._cap), adjacency.shape[0]

    def fit(self, n_communities: int) -> Factorization:
        """Fit K communities, which go to the components where they would be largest."""
        groups = large_components(self._adjacency, n_communities)
        return self._assemble(self._fit_groups(groups, n_communities), n_communities)

    def fit_level(self, level: str) -> Chosen:
        """Choose K for the large components, and give the others a community each."""
        edges, groups = self._edges, large_components(self._adjacency, None)
        whole = self._join(groups)
        room = max(_MOST_MEMBERSHIPS // self._n_nodes, 2 * TYPICAL_K)
        most = min(room, len(whole.nodes) - 1)
        choice = choose(whole.network, most)
        # Description length misses communities that are faint, or that are not denser inside.
        coarse, rank = choice.coarse, min(choice.rank or 0, most)
        if coarse == 1:
            coarse = max(rank // 2 if edges.graph_type == "bipartite" else rank, 1)
        if edges.graph_type == "directed" and choice.rank is not None:
            arrows = DirectedNetwork(edges.matrix, TYPICAL_K, self._threads, self._seed)
            coarse = max(coarse, min(arrows.rank, most))
        levels = {"coarse": coarse, "fine": max(choice.fine, coarse)}

        if levels[level] > coarse:
            fitted = [PartFit(whole, fit_partition(whole.network, choice.fine_labels))]
        else:
            fitted = self._fit_groups(groups, coarse)
        fit = self._assemble(fitted + fit_left_out(self._adjacency, fitted, room), levels[level])
        n_more = len(fit.connectivity) - levels[level]
        table = choice.table.set_axis((choice.table.index + max(n_more, 0)).rename("n_communities"))
        return Chosen(fit, {name: count + n_more for name, count in levels.items()}, table, coarse)

    def useful_tokens(self, tokens: csr_array, tokenizer: Tokenizer) -> Bools:
        """Which tokens follow the graph."""
        return follow_graph(self._join([np.arange(self._n_nodes)]).network, tokens, tokenizer)

    def refit(self, fit: Factorization, tokens: csr_array, n_main: int | None) -> Factorization:
        """Fit edges and tokens together. ``n_main`` is a chosen K, which tokens may overrule."""
        whole = self._join([np.arange(self._n_nodes)])
        rows = whole.network.operator
        if isinstance(fit.components[0].rule, ByArrows):
            arrows = capped(self._edges.matrix, self._cap) / whole.unit
            rows = SparseOperator(both_ways(arrows, arrows.T), self._threads)
        tokens = _padded(tokens, (self._n_nodes, tokens.shape[1]))  # for a rectangle's columns
        start, is_told = fit.factors[:, :n_main], n_main is None
        return self._orient(fit_attributes(whole, rows, tokens, start, self._cap, is_told=is_told))

    def _join(self, groups: list[Ints]) -> Subnetwork:
        nodes, random = np.sort(np.concatenate(groups)), np.random.default_rng(self._seed)
        return Subnetwork.of(self._adjacency, nodes, self._threads, random)

    def _fit_groups(self, groups: list[Ints], n_communities: int) -> list[PartFit]:
        is_bipartite = self._edges.graph_type == "bipartite"
        is_many = self._method == "robust" and is_too_many_for_cone(self._adjacency, n_communities)
        if is_bipartite or is_many:
            found = fit_by_search(self._join(groups), n_communities)
            if is_bipartite or found.fit.n_standing_out != 1:  # else none is denser inside
                return [found]
        parts = [self._join([nodes]) for nodes in groups[:n_communities]]
        return fit_parts(parts, n_communities, self._method)

    def _assemble(self, fitted: list[PartFit], n_communities: int) -> Factorization:
        """Join the components' fits, unless a fit to the arrows is likelier."""
        fit = assemble(fitted, self._n_nodes, self._cap, np.random.default_rng(self._seed))
        if (
            self._edges.graph_type == "directed"
            and n_communities > 1
            and not is_too_many_for_cone(self._adjacency, n_communities)
        ):
            arrows = DirectedNetwork(self._edges.matrix, n_communities, self._threads, self._seed)
            fit = arrows.likelier_fit(fit)
        return self._orient(fit)

    def _orient(self, fit: Factorization) -> Factorization:
        """Fit B to the arrows, or to the rectangle."""
        edges = self._edges
        if edges.graph_type == "undirected":
            return fit
        n_rows, n_columns = edges.matrix.shape
        cap, unit = fit.components[0].cap, fit.components[0].unit
        operator = SparseOperator(capped(edges.matrix, cap) / unit, self._threads)
        sides = fit.factors[:n_rows], fit.factors[-n_columns:]
        return fit._replace(
            connectivity=unit * refit_connectivity(operator, *sides, fit.connectivity / unit)
        )


def place_nodes(
    components: list[ComponentRule],
    edges: NewEdges,
    tokens: csr_array,
    n_skipped: int,
    threads: Threads,
) -> Floats:
    """The factors of nodes, whose edges leave out the first ``n_skipped`` of the fitted nodes."""
    matrix, rule = edges.outgoing, components[0].rule
    n_ends = rule.n_ends if isinstance(rule, WithAttributes) else 0
    if n_skipped:
        matrix = csr_array(hstack([csr_array((matrix.shape[0], n_skipped)), matrix], format="csr"))
    elif edges.incoming is not None:
        by_arrows = isinstance(rule, ByArrows) or n_ends > matrix.shape[1]
        matrix = both_ways(matrix, edges.incoming) if by_arrows else matrix.maximum(edges.incoming)
    if n_ends:  # a token counts as one edge
        matrix = _padded(matrix, (matrix.shape[0], n_ends))
        matrix = csr_array(hstack([matrix, components[0].unit * tokens], format="csr"))
    return np.hstack([component.factors(matrix, threads) for component in components])


def _padded(matrix: csr_array, shape: tuple[int, int]) -> csr_array:
    padded = matrix.copy()
    padded.resize(shape)
    return padded
