"""Overlapping communities and topics, as the corners of a cone that a one-class SVM finds."""

from ._communities import SVMConeCommunities
from ._inputs import as_joined_graph, locate, read_graph
from ._topics import SVMConeTopics

__all__ = ["SVMConeCommunities", "SVMConeTopics", "as_joined_graph", "locate", "read_graph"]
