"""One table of all pairs of variables. Edges, graphs, centralities and differences all read it."""

from numbers import Real
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from scipy.stats import false_discovery_control
from sklearn.utils import check_scalar

from .._typing import Bools, Floats
from .._validation import check_number, check_option
from ._evidence import EdgeEvidence

_FDR = 0.05
_MIN_STRENGTH = 0.1  # with many rows nearly every pair is significant, and no graph could be read
_COVERAGE = 0.95


class PairTable(NamedTuple):
    """What the rows say of each pair, beside the partial correlations of the fitted lasso."""

    names: np.ndarray
    evidence: EdgeEvidence | None
    fitted: Floats
    is_tuned: bool  # whether the estimator chose alpha

    def pairs(self) -> pd.DataFrame:
        """A row a pair, with an estimate, its interval, and Benjamini and Hochberg's q-value."""
        first, second = np.triu_indices(len(self.names), 1)
        z, variance = self._z_and_variance()
        reach = ndtri((1 + _COVERAGE) / 2) * np.sqrt(variance)
        q_values = np.full(len(z), np.nan)
        if self.evidence is not None:
            n_tries = np.broadcast_to(self.evidence.n_tries, self.fitted.shape)
            q_values = _test(z, variance, n_tries[first, second])[1]
        columns = {
            "source": self.names[first],
            "target": self.names[second],
            "partial_correlation": np.tanh(z),
            "lower": np.tanh(z - reach),
            "upper": np.tanh(z + reach),
            "q_value": q_values,
        }
        return pd.DataFrame(columns)

    def edge_summary(self, fdr: Any, min_strength: float | None) -> pd.DataFrame:
        """The reported pairs, the strongest first."""
        pairs, is_edge = self._select(fdr, min_strength)
        return _by_magnitude(pairs[is_edge], "partial_correlation")

    def to_networkx(self, fdr: Any, min_strength: float | None, **attributes: Any) -> nx.Graph:
        """A node a variable, and an edge a reported pair."""
        (pairs, is_edge), graph = self._select(fdr, min_strength), nx.Graph(**attributes)
        edges = pairs[is_edge].assign(weight=pairs["partial_correlation"][is_edge].abs())
        values = edges.assign(distance=1 / edges["weight"]).iloc[:, 2:].to_dict("records")
        graph.add_nodes_from(self.names.tolist())
        graph.add_edges_from(zip(edges["source"], edges["target"], values, strict=True))
        return graph

    def node_summary(self, fdr: Any, min_strength: float | None) -> pd.DataFrame:
        """Each variable's centralities in the reported graph."""
        (pairs, is_edge), partial = self._select(fdr, min_strength), np.zeros_like(self.fitted)
        partial[np.triu_indices(len(partial), 1)] = pairs["partial_correlation"].where(is_edge, 0)
        partial += partial.T
        columns = {
            "degree": np.count_nonzero(partial, axis=1),
            "strength": np.abs(partial).sum(axis=1),
            "expected_influence": partial.sum(axis=1),
            "variance_explained": np.nan if self.evidence is None else self.evidence.explained,
        }
        return pd.DataFrame(columns, pd.Index(self.names, name="node", tupleize_cols=False))

    def edge_differences(
        self, other: "PairTable", fdr: float | None, min_change: float | None
    ) -> pd.DataFrame:
        """The pairs that differ from this table to the other, by a test on the rows behind each."""
        _check_fdr(fdr)
        if min_change is not None:
            check_number(min_change, "min_change", allow_zero=True)
        (a, in_a), (b, in_b) = (side._select(fdr and _FDR, None) for side in (self, other))
        (z_a, variance_a), (z_b, variance_b) = self._z_and_variance(), other._z_and_variance()
        p_values, q_values = _test(z_b - z_a, variance_a + variance_b)
        before, after = a["partial_correlation"], b["partial_correlation"]
        cases = [~in_a & in_b, in_a & ~in_b, before * after < 0, after.abs() > before.abs()]
        table = a[["source", "target"]].assign(
            partial_correlation_a=before,
            partial_correlation_b=after,
            difference=after - before,
            change=np.select(cases, ["gained", "lost", "reversed", "stronger"], "weaker"),
            p_value=p_values,
            q_value=q_values,
        )
        is_large = table["difference"].abs() >= (np.inf if min_change is None else min_change)
        is_listed = (is_large | np.any(cases[:3], axis=0)) & (before != after)
        return _by_magnitude(table[is_listed & (q_values <= (fdr or 1))], "difference")

    def _select(self, fdr: Any, min_strength: float | None) -> tuple[pd.DataFrame, Bools]:
        """All pairs, and which are edges: by the test or, with no ``fdr``, in the lasso."""
        if isinstance(fdr, str):
            check_option(fdr, "fdr", ["auto"])
            fdr = _FDR if self.is_tuned else None
        _check_fdr(fdr)
        if min_strength is None:
            min_strength = 0.0 if fdr is None else _MIN_STRENGTH
        check_number(min_strength, "min_strength", allow_zero=True)
        pairs = self.pairs()
        if fdr is None:
            pairs["partial_correlation"] = self.fitted[np.triu_indices(len(self.names), 1)]
        elif self.evidence is None:
            raise ValueError("fdr needs rows to test, which a precomputed covariance lacks.")
        strengths = pairs["partial_correlation"].abs().to_numpy()
        passes = strengths > 0 if fdr is None else pairs["q_value"].to_numpy() <= fdr
        return pairs, passes & (strengths >= min_strength)

    def _z_and_variance(self) -> Floats:
        first, second = np.triu_indices(len(self.names), 1)
        if self.evidence is None:
            return np.full((2, len(first)), np.nan)
        return np.array([self.evidence.z[first, second], self.evidence.variance[first, second]])


def _check_fdr(fdr: float | None) -> None:
    if fdr is not None:
        check_scalar(fdr, "fdr", Real, min_val=0, max_val=1, include_boundaries="right")


def _test(z: Floats, variance: Floats, n_tries: Any = 1.0) -> tuple[Floats, Floats]:
    """The p-values and q-values, over all pairs: the fitted edges were chosen on the same rows."""
    p_values = np.minimum(n_tries * 2 * ndtr(-np.abs(z) / np.sqrt(variance)), 1)
    return p_values, false_discovery_control(p_values) if len(z) else p_values


def _by_magnitude(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table.sort_values(column, key=abs, ascending=False, ignore_index=True, kind="stable")
