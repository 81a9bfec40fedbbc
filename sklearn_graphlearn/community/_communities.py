"""The estimator of overlapping communities."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._memberships import MODELS, belongs, top_community
from .._memory import require_memory
from .._process import ProgressBar
from .._threads import Threads
from .._typing import Floats, Ints
from .._validation import check_count, check_number, check_option, draw_seed, fitting, read_count
from ..admm import solve_network_lasso
from ..losses import SquaredDistance
from ._attributes import telling_tokens
from ._choice import LEVELS, TYPICAL_K
from ._components import Factorization
from ._cone import unit_rows
from ._fitting import GraphFitter, place_nodes
from ._inputs import GRAPH_TYPES, Edges, NewEdges, locate, read_graph, read_new_edges
from ._links import conductances, edge_log_likelihood, expected_weights, halves, read_pairs
from ._models import as_degrees, as_memberships, column_scales
from ._tokens import Tokenizer, align

_BYTES_A_MEMBERSHIP = 80  # at a fit's peak


@dataclass(eq=False, repr=False)
class SVMConeCommunities(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Overlapping communities, as the corners of a cone that a one-class SVM finds.

    The expected adjacency matrix is ``P = Γ·Θ·B·Θᵀ·Γ``, with degree parameters Γ, memberships Θ and
    connections B. The rows of its leading eigenvectors lie in a cone, whose corners are the nodes
    that have a single community; regression on the corners gives Θ.

    Parameters
    ----------
    n_communities : int or "auto", default="auto"
        The number of communities, K. ``"auto"`` chooses it by description length, and gives
        small components communities of their own.
    level : {"coarse", "fine"}, default="coarse"
        What ``"auto"`` looks for: the graph's main groups, or the most communities that pay for
        themselves. They are the same unless there are communities within communities.
    model : {"dcmmsb", "mmsb", "occam", "sbmo"}, default="dcmmsb"
        Rows of Θ sum to 1 (``"dcmmsb"``), sum to 1 with all of Γ equal (``"mmsb"``), have unit
        ℓ2 norm (``"occam"``), or hold zeros and ones (``"sbmo"``).
    method : {"robust", "paper"}, default="robust"
        ``"paper"`` is the algorithm of Mao, Sarkar and Chakrabarti (2018). ``"robust"`` withstands
        the cliques, hubs and components of real graphs, and refines Θ by its likelihood.
    graph_type : {"auto", "undirected", "directed", "bipartite"}, default="auto"
        How to read ``X``. ``"auto"`` takes a rectangular matrix as bipartite. It follows the arrows
        of a directed graph, of a matrix that is neither symmetric nor triangular, and of an edge
        list that gives some pairs in both directions. ``"paper"`` ignores arrows.
    alpha : float, default=0.0
        alpha (λ) smooths memberships along edges with the network lasso, by minimising
        ``Σ_i ½·degree_i·‖x_i − θ_i‖² + alpha·Σ_edges weight·‖x_j − x_k‖₂``.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same result each time.
    n_jobs : int, default=None
        The number of threads, which does not change the result. ``None`` is 1, and -1 is all.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    n_communities_ : int
        K, as given or as chosen.
    levels_ : dict
        Under ``"auto"``, the K of each level.
    criterion_ : DataFrame
        Under ``"auto"``, a row for each K tried: the nats of description that it saves on the edges
        (``saving``), and the ``criterion`` of the coarse level, NaN where K was not in the running.
    used_attributes_ : list
        If ``attributes`` were given, the columns that follow the graph. The fit ignores the others.
    graph_type_ : str
        How ``X`` was read.
    memberships_ : ndarray of shape (n_nodes, n_communities)
        Θ, with the largest community first. A node that cannot be placed (isolated, or in a
        component too small to get one of K communities) has zeros. One with few edges has a little
        of every community, for the doubt that those edges leave.
    degrees_ : ndarray of shape (n_nodes,)
        Γ, which carries the scale of P.
    connectivity_ : ndarray of shape (n_communities, n_communities)
        B, from a row's community to a column's, with a largest entry of 1. Under ``"dcmmsb"`` and
        ``"occam"`` its diagonal is constant, unless it is near zero: then each row has a largest
        entry of 1.
    labels_ : ndarray of shape (n_nodes,)
        Each node's top community, or -1.
    nodes_ : pandas.Index
        The label of each row's node.
    communities_ : list of sets
        The labels of each community's nodes: those that have half their top membership or more.
    pure_nodes_ : pandas.Index
        The label of the purest node of each community that is not empty.
    column_memberships_, column_degrees_, column_labels_, column_nodes_ : ndarray or Index
        For a bipartite graph, whose rows the attributes above describe: the same for its columns.
    embedding_ : ndarray of shape (n_nodes, n_dimensions)
        The nodes on the unit sphere, or zeros. It has a dimension a community that is not empty.
    corners_ : ndarray of shape (n_dimensions, n_dimensions)
        Row k is the corner of community k, on the same sphere.
    svm_ : sklearn.svm.OneClassSVM
        Fitted to rows of ``embedding_``: a sample of them, in a large graph.
    n_features_in_ : int
        The number of nodes, or of a bipartite graph's columns.

    References
    ----------
    Mao, Sarkar and Chakrabarti (2018), Overlapping clustering models, and one (class) SVM to bind
    them all.

    Examples
    --------
    >>> import networkx as nx
    >>> from sklearn_graphlearn import SVMConeCommunities
    >>> graph = nx.compose(nx.complete_graph("abcdefX"), nx.complete_graph("Xuvwyz"))
    >>> model = SVMConeCommunities(2, random_state=0).fit(graph)
    >>> ["".join(sorted(community)) for community in model.communities_]
    ['Xabcdef', 'Xuvwyz']
    """

    n_communities: int | str = "auto"
    _: KW_ONLY
    level: str = "coarse"
    model: str = "dcmmsb"
    method: str = "robust"
    graph_type: str = "auto"
    alpha: float = 0.0
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any = None, *, attributes: Any = None) -> Self:
        """Find the communities of a graph.

        Parameters
        ----------
        X : Graph, networkx or igraph graph, matrix or edge-list DataFrame
            The graph, which may be weighted; a matrix keeps its diagonal. ``"robust"`` caps
            weights where a few would outweigh all others, and Γ then describes the capped graph.
        y : None
            Ignored.
        attributes : array, sparse matrix or DataFrame, default=None
            What is known about the nodes: numbers, categories, dates or counts of words, with
            missing values or without. A pandas table is matched to the nodes by its index, and
            anything else has a row for each of ``nodes_``. They need no scaling.

        Returns
        -------
        self
        """
        with fitting(self):
            count = read_count(self.n_communities, "n_communities")
            check_option(self.level, "level", LEVELS)
            check_option(self.model, "model", MODELS)
            check_option(self.method, "method", ("robust", "paper"))
            check_option(self.graph_type, "graph_type", GRAPH_TYPES)
            check_number(self.alpha, "alpha", allow_zero=True)
            seed = draw_seed(self.random_state)
            edges = self._read(X, count)
            if attributes is not None:
                if self.method == "paper":
                    raise ValueError("method='paper' reads no attributes; use method='robust'.")
                attributes = align(attributes, edges.rows, len(edges.rows))
            bar = ProgressBar(total=3, desc="SVM-cone", unit="stage", disable=not self.verbose)
            with Threads(self.n_jobs) as threads, bar:
                self._fit(edges, attributes, count, threads, seed, bar)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, attributes: Any = None) -> Floats:
        """Fit the graph ``X``, and return ``memberships_``."""
        return self._as_output(self.fit(X, attributes=attributes).memberships_.copy(), self.nodes_)

    def fit_predict(self, X: Any, y: Any = None, *, attributes: Any = None) -> Ints:
        """Fit the graph ``X``, and return ``labels_``."""
        return self.fit(X, attributes=attributes).labels_.copy()

    def transform(self, X: Any, *, attributes: Any = None) -> Floats:
        """Give new nodes their memberships, from their edges to the fitted nodes.

        Parameters
        ----------
        X : matrix of shape (n_new, n_nodes), Graph, networkx graph or edge-list DataFrame
            A matrix has a row a new node, and its columns follow ``nodes_``. In a graph the new
            nodes are those not in ``nodes_``, in the graph's order (sorted, for an edge list); if
            there are none, all of its nodes are placed. After a bipartite fit the new nodes are
            rows, and the columns follow ``column_nodes_``. After a directed one a matrix holds the
            new nodes' outgoing arrows; a square one is the graph among the fitted nodes.
        attributes : array, sparse matrix or DataFrame, default=None
            The new nodes' attributes, if the fit had some. Without them, the edges decide alone.

        Returns
        -------
        ndarray of shape (n_new, n_communities)
            Memberships, not smoothed by ``alpha``; zeros for a node with nothing to place it by.
        """
        edges = self._read_new(X, only_new=True)
        memberships = as_memberships(self._model, self._place(edges, attributes))
        return self._as_output(memberships, edges.rows)

    def predict(self, X: Any, *, attributes: Any = None) -> Ints:
        """The top community of each new node, or -1; the arguments are as in `transform`."""
        return top_community(self._place(self._read_new(X, only_new=True), attributes))

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood of where the given edges go; on held-out edges, larger is better.

        It is ``Σ_ij X_ij·log(P_ij / Σ_k P_ik)``, where 2% of each node's edges may go anywhere. A
        new node is placed by half of its edges and scored on the other half, each way round.
        Each community after the first costs ``2·log(n_nodes)`` times the mean weight in ``X``: a
        fit leaves spare ones nearly empty, and they would otherwise tie with the right number.

        Parameters
        ----------
        X : Graph, networkx or igraph graph, matrix or edge-list DataFrame
            Edges that end at fitted nodes. A matrix of the fitted shape has the fitted nodes as its
            rows. Any other has new nodes, as in scikit-learn's cross-validation.
        y : None
            Ignored.

        Returns
        -------
        float
        """
        edges = self._read_new(X, only_new=False)
        left, right = self._sides()
        matrix, n_rows = edges.outgoing, edges.outgoing.shape[0]
        if edges.rows is not None:
            rows = self.nodes_.get_indexer(edges.rows)
        else:
            rows = np.arange(n_rows) if n_rows == len(left) else np.full(n_rows, -1)
        is_new = rows < 0
        scored = [(matrix[~is_new], left[rows[~is_new]])]
        dealt = halves(matrix[is_new]) if is_new.any() else []
        for seen, unseen in zip(dealt, dealt[::-1], strict=True):
            placed = as_memberships(self._model, self._place(NewEdges(seen, None, None)))
            scored.append((unseen, placed @ self.connectivity_))
        score = sum(edge_log_likelihood(*each, right, self._column_weights) for each in scored)
        weight = matrix.data.mean() if matrix.nnz else 0
        return float(score - 2 * weight * (self.n_communities_ - 1) * np.log(len(right)))

    def score_edges(self, pairs: Any) -> Floats:
        """The expected weight ``P_ij`` of each pair of fitted nodes, for link prediction.

        Parameters
        ----------
        pairs : iterable of pairs, array of shape (n_pairs, 2) or DataFrame
            Node labels: a source and a target or, for a bipartite graph, a row and a column.

        Returns
        -------
        ndarray of shape (n_pairs,)
            Zero where a node is not placed.
        """
        check_is_fitted(self)
        sources, targets = read_pairs(pairs)
        ends = locate(sources, self.nodes_), locate(targets, self._columns)
        return expected_weights(*self._sides(), *ends)

    def community_summary(self, n_nodes: int = 5, n_attributes: int = 5) -> pd.DataFrame:
        """Tabulate the communities.

        Parameters
        ----------
        n_nodes : int, default=5
            How many of each community's purest nodes to list; among equals, the best connected.
        n_attributes : int, default=5
            How many of its most telling attributes to list.

        Returns
        -------
        DataFrame
            A row a community: its ``size``; how many of its nodes are ``shared`` with another; its
            ``conductance``, the share of its nodes' edge weight that leaves it; the labels of its
            ``purest_nodes``; and after a fit with attributes, its ``top_attributes``: those that
            are most surely commoner in it than in the whole graph.
        """
        check_is_fitted(self)
        check_count(n_nodes, "n_nodes", least=0)
        check_count(n_attributes, "n_attributes", least=0)
        members = belongs(self.memberships_)
        purest = []
        for inside, purity in zip(members.T, self._purities().T, strict=True):
            ranked = np.argsort(-purity[inside], kind="stable")[:n_nodes]
            purest.append(self.nodes_[inside][ranked].tolist())
        columns = {
            "size": members.sum(axis=0),
            "shared": members[members.sum(axis=1) > 1].sum(axis=0),
            "conductance": self._conductances.round(3),
            "purest_nodes": purest,
        }
        if self._tokenizer:
            names = self._tokenizer.names
            columns["top_attributes"] = [
                [names[j] for j in top[:n_attributes]] for top in self._telling
            ]
        return pd.DataFrame(columns).rename_axis("community")

    def _read(self, X: Any, count: int | None) -> Edges:
        ignores_arrows = self.method == "paper" and self.graph_type == "auto"
        edges = read_graph(X, "undirected" if ignores_arrows else self.graph_type)
        if self.method == "paper" and edges.graph_type != "undirected":
            raise ValueError("method='paper' is for undirected graphs; use method='robust'.")
        if count and count >= len(edges.rows):
            raise ValueError(
                f"n_communities={count} must be less than the number of nodes "
                f"(n_samples={len(edges.rows)}). Lower it."
            )
        if count:
            n_nodes = max(edges.matrix.shape)
            subject = f"{count:,} memberships for each of {n_nodes:,} nodes"
            require_memory(_BYTES_A_MEMBERSHIP * n_nodes * count, subject, "Lower n_communities.")
        return edges

    def _fit(
        self, edges: Edges, table: Any, count: int | None, threads: Threads, seed: int, bar: Any
    ) -> None:
        self._tokenizer = None if table is None else Tokenizer.of(table)
        fitter, n_main = GraphFitter(edges, count or TYPICAL_K, self.method, threads, seed), None
        if count:
            fit = fitter.fit(count)
        else:
            fit, self.levels_, self.criterion_, n_main = fitter.fit_level(self.level)
        bar.update()

        tokens, self._is_used = csr_array((len(edges.rows), 0)), np.zeros(0, bool)
        if self._tokenizer:
            tokens = self._tokenizer(table)
            self._is_used = fitter.useful_tokens(tokens, self._tokenizer)
            names = getattr(table, "columns", pd.RangeIndex(table.shape[1]))
            used = np.unique(self._tokenizer.columns[self._is_used])
            self.used_attributes_ = names[used].tolist()
        if self._is_used.any():
            n_main = n_main if self.level == "coarse" else None
            fit = fitter.refit(fit, tokens[:, self._is_used], n_main)
        bar.update()

        self.n_communities_ = count or len(fit.connectivity)
        if not count:
            self.levels_[self.level] = self.n_communities_
        self._store(fit, edges, tokens)
        bar.update()

    def _store(self, fit: Factorization, edges: Edges, tokens: csr_array) -> None:
        scales = column_scales(self.model, fit.factors, fit.connectivity, fit.is_exact)
        connectivity = fit.connectivity / np.outer(scales, scales)
        largest = connectivity.max() or 1.0
        self._scales = scales * np.sqrt(largest)
        rows, columns = slice(len(edges.rows)), slice(-len(edges.columns), None)
        sizes = unit_rows(fit.factors[rows] * self._scales, 1).sum(axis=0)
        self._order = order = np.argsort(-sizes.round(4), kind="stable")
        factors = self._arrange(fit.factors)
        mixes = self._smooth(factors, edges.to_adjacency()) if self.alpha > 0 else factors
        memberships = as_memberships(self.model, mixes)
        degrees, labels = as_degrees(self.model, factors, memberships), top_community(mixes)
        if self.n_communities != "auto":
            _warn_if_ill_fitting(memberships, fit.n_standing_out, edges, self.alpha)

        self._components, self._model, self._columns = fit.components, self.model, edges.columns
        self._is_hanging, self._column_weights = fit.is_hanging[rows], edges.matrix.sum(axis=0)
        self._n_features_out, self.n_features_in_ = self.n_communities_, len(edges.columns)
        self.graph_type_, self.nodes_ = edges.graph_type, edges.rows
        self.memberships_ = memberships[rows]
        self.degrees_, self.labels_ = degrees[rows], labels[rows]
        if edges.graph_type == "bipartite":
            self.column_nodes_, self.column_memberships_ = edges.columns, memberships[columns]
            self.column_degrees_, self.column_labels_ = degrees[columns], labels[columns]
        n_empty = self.n_communities_ - len(order)
        self.connectivity_ = np.pad(connectivity[np.ix_(order, order)] / largest, (0, n_empty))
        members = csc_array(belongs(memberships), dtype=float)
        self._conductances = conductances(edges.matrix, members[rows], members[columns])
        self._telling = telling_tokens(tokens, members[rows]) if tokens.shape[1] else []
        self.communities_ = [
            set(self.nodes_[inside].tolist()) for inside in members[rows].T.tolil().rows
        ]
        self.pure_nodes_ = self.nodes_[self._purities().argmax(axis=0)[: len(order)]]
        self.embedding_ = fit.embedding[rows]
        self.corners_, self.svm_ = fit.cone.corners[order], fit.cone.svm

    def _arrange(self, factors: Floats) -> Floats:
        """Scale the columns, sort them, and add any that the graph has no room for."""
        arranged = np.zeros((len(factors), self.n_communities_))
        arranged[:, : len(self._order)] = (factors * self._scales).take(self._order, axis=1)
        return arranged

    def _sides(self) -> tuple[Floats, Floats]:
        """Two factors of P: ``Γ·Θ·B`` for the rows, and ``Γ·Θ`` for the columns."""
        left = right = self.degrees_[:, None] * self.memberships_
        if self.graph_type_ == "bipartite":
            right = self.column_degrees_[:, None] * self.column_memberships_
        return left @ self.connectivity_, right

    def _purities(self) -> Floats:
        """Each community's share of each node, to six decimals; degrees break the ties."""
        tie_breaks = 1e-7 / (self.degrees_.max() or 1) * self.degrees_
        # A hanging clique only echoes the node that it hangs from, so it comes last.
        return unit_rows(self.memberships_, 1).round(6) + (tie_breaks - self._is_hanging)[:, None]

    def _smooth(self, factors: Floats, adjacency: csr_array) -> Floats:
        mixes = unit_rows(factors, 1)
        placed = mixes.any(axis=1)
        graph = adjacency[placed][:, placed]
        graph /= adjacency.data.mean()
        degrees = graph.sum(axis=1)
        loss = SquaredDistance(mixes[placed], weights=np.where(degrees > 0, degrees, 1))
        solution = solve_network_lasso(
            loss, graph, self.alpha, n_jobs=self.n_jobs, verbose=self.verbose
        )
        mixes[placed] = np.maximum(solution.x, 0)
        return mixes

    def _read_new(self, X: Any, only_new: bool) -> NewEdges:
        check_is_fitted(self)
        return read_new_edges(X, self._columns, self.graph_type_, only_new)

    def _place(self, edges: NewEdges, attributes: Any = None) -> Floats:
        n_new = edges.outgoing.shape[0]
        tokens = csr_array((n_new, len(self._is_used)))
        if attributes is not None:
            if self._tokenizer is None:
                raise ValueError("This model was fitted without attributes; give them to fit too.")
            tokens = self._tokenizer(align(attributes, edges.rows, n_new))
        n_skipped = len(self.nodes_) if self.graph_type_ == "bipartite" else 0
        with Threads(self.n_jobs) as threads:
            used = tokens[:, self._is_used]
            return self._arrange(place_nodes(self._components, edges, used, n_skipped, threads))

    def _as_output(self, memberships: Floats, labels: pd.Index | None) -> Any:
        """Under pandas output, index by node; scikit-learn would take an edge list's own index."""
        # scikit-learn has no public way to ask what set_output chose. A test says if this breaks.
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        if labels is None or (chosen or get_config()["transform_output"]) != "pandas":
            return memberships
        return pd.DataFrame(memberships, index=labels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.input_tags.pairwise = self.graph_type != "bipartite"
        return tags


def _warn_if_ill_fitting(
    memberships: Floats, n_standing_out: int, edges: Edges, alpha: float
) -> None:
    n_communities = memberships.shape[1]
    columns = unit_rows(memberships.T.astype(np.float32))
    repeated = np.triu(columns @ columns.T > 0.95, 1).any(axis=0)
    n_distinct = min(np.count_nonzero(belongs(memberships).any(axis=0) & ~repeated), n_standing_out)
    if n_distinct < n_communities:
        cure = "n_communities or alpha" if alpha else "n_communities"
        warnings.warn(
            f"Only {n_distinct} of the {n_communities} communities stand out in this graph; "
            f"the rest are empty, duplicates or arbitrary splits. Lower {cure}.",
            stacklevel=4,
        )
    is_linked = np.diff(edges.to_adjacency().indptr) > 0
    n_linked, n_left_out = is_linked.sum(), np.sum(is_linked & ~memberships.any(axis=1))
    if n_distinct == n_communities and n_left_out > n_linked / 4:
        warnings.warn(
            f"{n_left_out} of the {n_linked} nodes with edges lie in components that got no "
            "community. Raise n_communities, or fit those components apart.",
            stacklevel=4,
        )
