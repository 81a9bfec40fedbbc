"""Graphs, and the ways in which a table's rows find their nodes."""

from typing import Any

from sklearn.base import clone

from ._contraction import components, contract, edge_lengths
from ._edge_list import named_ends
from ._graph import Graph, as_adjacency, as_graph, is_graph_object
from ._knn import KNNGraph
from ._labeled import LabeledGraph
from ._mapper import FittedGraphMixin, Placement, RowMapper, Rows
from ._sphere import open_longitudes, widest_gap, wrap_longitudes


def new_mapper(graph: Any) -> RowMapper:
    """Return an unbuilt copy of an estimator's ``graph`` parameter; None means ``KNNGraph()``."""
    if graph is None:
        return KNNGraph()
    if not isinstance(graph, RowMapper):
        raise TypeError(
            f"graph= must say how rows find their nodes, which a bare {type(graph).__name__} does "
            "not. Pass LabeledGraph(graph, column), where that column of X holds node labels, or "
            "KNNGraph(columns) to build a graph from coordinates."
        )
    return clone(graph)
