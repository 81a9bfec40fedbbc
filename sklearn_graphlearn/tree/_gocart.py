"""Graph-valued regression: a tree over the covariates with a Gaussian graph in each leaf."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._typing import Floats, Ints
from .._validation import (
    check_count,
    check_flags,
    check_fraction,
    check_option,
    check_sample_weight,
    fitting,
    read_groups,
    read_rows,
    read_strength,
)
from ..covariance import expected_log_density, matrices_of_rows, symmetric_inverse, warn_of_memory
from ..tables import as_table, is_table, refuse_covariance
from ._covariates import describe_covariates, encode_covariates, read_outputs
from ._fitting import Fitter, PreparedPath, TreeFit, TreeSettings, unless_auto
from ._leaves import require_room
from ._prediction import METHODS
from ._sample import Sample
from ._summaries import LeafSummariesMixin


@dataclass(eq=False, repr=False)
class GoCARTGraphRegressor(LeafSummariesMixin, MultiOutputMixin, RegressorMixin, Estimator):
    """Find where, among the covariates X, the dependence graph of the outputs Y changes.

    Y given X = x has a mean and a sparse precision matrix Ω that are constant on each leaf of a
    tree over X (Go-CART, graph-optimised CART). With R a leaf's correlation matrix, drawn towards
    its ancestors', the Ω that predicts is the minimiser of ::

        tr(R·Ω) − log det Ω + alpha·Σ_{j≠k} |Ω_jk|

    The splits, and the edges that :meth:`edge_summary` reports, are tested on Gaussianized rows:
    ranks within a node, once memory and volatility are taken out along any covariate that is time.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The penalty alpha (λ) on the correlation scale, where 1 leaves no edges. ``"auto"``
        chooses it on held-out rows, smaller for a leaf with more rows.
    criterion : {"test", "heldout", "penalized"}, default="test"
        When to split. ``"test"`` asks for a significant change in mean, dependence or scale, and
        allows for heavy tails and autocorrelation. The paper's ``"heldout"`` asks for a better
        likelihood on half the rows from graphs fitted to the other half, and its ``"penalized"``
        for a better training likelihood net of the code length of the tree and its graphs.
    splitter : {"best", "dyadic"}, default="best"
        Cut at any threshold, or only at halves, quarters and so on of the training range.
    split_on : {"any", "graph"}, default="any"
        With ``"graph"``, only a change of correlations splits a node, and a tree of more than 16
        leaves keeps only the splits that gain a thirtieth of what its best one does.
    mean : {"constant", "linear"}, default="constant"
        With ``"linear"``, a ridge regression on X is taken off Y before the tree is grown, and
        :meth:`predict` puts it back.
    distribution : {"student", "gaussian"}, default="student"
        Each leaf's distribution, in the estimate and in the score. Under the multivariate t,
        outliers count for little; its tails are fitted, and are light for normal rows.
    transformer : transformer, optional
        Such as :class:`Gaussianizer`: anything with ``fit``, ``transform``, ``inverse_transform``
        and ``log_jacobian``. The leaves are then fitted to the transformed rows, which the
        attributes describe; :meth:`predict` and :meth:`score` stay in the units of Y. Along a
        time, each row is scored given the earlier ones, so the model keeps each series' last 500.
    fusion : float or "auto", default=0.0
        For graphs that drift. Unless it is 0, the leaves are cut small and fitted together by
        :class:`NetworkGraphicalLasso`, which adds fusion·‖Ω_j − Ω_k‖₁ for each pair that touch.
        ``"auto"`` chooses it on held-out rows.
    leaf_estimator : covariance estimator, optional
        For instance ``GraphicalLassoCV()``. A clone is fitted to each final leaf's rows as they
        are, in place of what ``alpha``, ``refit``, ``shrinkage`` and ``distribution`` describe.
    max_depth : int, optional
        The greatest depth; 0 gives one pooled graph.
    min_samples_leaf : int, default=10
        The fewest rows in a leaf; at least 2.
    significance : float, default=0.001
        The level of the test at each node, over all the splits tried there. On a covariate that
        has been split six times or more it is raised, up to thirtyfold, to follow a drift.
    refit : bool, default=True
        Re-estimate the selected edges almost without penalty, which undoes the lasso's bias. Under
        ``alpha="auto"``, only if held-out rows favour it.
    shrinkage : "auto" or float, default="auto"
        How many rows' worth of its parent's mean, scales and correlations each node adds to its
        own. ``"auto"`` chooses one amount for means and one for covariances, on held-out rows.
    categorical_features : "from_dtype" or array-like of str, int or bool, default="from_dtype"
        Columns to split into sets of categories, besides those that hold text or a categorical
        dtype. A category that a node has not seen follows its larger child.
    random_state : int, RandomState or None, default=None
        Draws the held-out half. With None, the rows' values decide it. Nothing else is random.
    n_jobs : int, optional
        The number of threads; −1 uses every core.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    n_leaves_ : int
        The number of leaves.
    means_ : ndarray of shape (n_leaves, n_outputs)
        Each leaf's mean; under ``mean="linear"``, once the linear part is taken off.
    precisions_, covariances_ : ndarray of shape (n_leaves, n_outputs, n_outputs)
        Each leaf's precision matrix and its inverse, in the units of Y.
    partial_correlations_ : ndarray of shape (n_leaves, n_outputs, n_outputs)
        Each leaf's lasso graph, −Ω_jk / √(Ω_jj·Ω_kk). An output that is a copy or a
        total of others has one edge, to the output most like it, and leaves the rest as they were.
    degrees_of_freedom_ : ndarray of shape (n_leaves,)
        Those of each leaf's t distribution, or infinity.
    alphas_ : ndarray of shape (n_leaves,)
        Each leaf's alpha.
    estimators_ : list of GraphicalLasso
        Each leaf's model. Its ``alpha`` is the matrix of penalties, in the units of Y.
    transformer_ : transformer or None
        The fitted clone of ``transformer``.
    recent_share_ : float
        With a ``transformer`` and a time, the share of its covariance that :meth:`score` gives
        each row from the rows just before it. It is 0 unless the leaves' correlations drift.
    leaf_bounds_ : list of dict
        Each leaf's cell: for each covariate's name, (low, high] in its own units within the
        training range, or the tuple of its categories.
    tree_ : Tree
        The tree, as arrays over its nodes: ``children_left``, ``children_right``, ``feature``,
        ``threshold``, ``p_value``, ``n_node_samples`` and ``depth``; ``leaves`` gives each leaf's
        node.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each covariate's share of the criterion's gains; zeros if nothing was gained.
    output_names_ : ndarray of shape (n_outputs,)
        The columns of Y, or 0, 1, … if it had none.
    n_features_in_ : int
        The number of covariates.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where these were all strings.

    References
    ----------
    H. Liu, X. Chen, J. Lafferty and L. Wasserman, "Graph-Valued Regression", NIPS 2010.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sklearn_graphlearn import GoCARTGraphRegressor
    >>> X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600)})
    >>> noise = np.random.default_rng(0).normal(size=(600, 3))
    >>> Y = pd.DataFrame(noise, columns=["oil", "gas", "gold"])
    >>> Y.loc[366:, "gas"] += 2 * Y["oil"]
    >>> model = GoCARTGraphRegressor().fit(X, Y)
    >>> print(model.export_text())
    |--- day <= 2020-12-31: leaf 0 (366 rows, 0 edges)
    |--- day > 2020-12-31: leaf 1 (234 rows, 1 edge)
    >>> list(model.to_networkx(1).edges)
    [('oil', 'gas')]
    """

    alpha: float | str = "auto"
    _: KW_ONLY
    criterion: str = "test"
    splitter: str = "best"
    split_on: str = "any"
    mean: str = "constant"
    distribution: str = "student"
    transformer: Any = None
    fusion: float | str = 0.0
    leaf_estimator: Any = None
    max_depth: int | None = None
    min_samples_leaf: int = 10
    significance: float = 0.001
    refit: bool = True
    shrinkage: float | str = "auto"
    categorical_features: Any = "from_dtype"
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: Any = None, sample_weight: Any = None
    ) -> Self:
        """Grow the tree and estimate each leaf's graph.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The covariates: numbers, dates, durations or categories. Some may be missing.
        y : array-like or DataFrame of shape (n_samples, n_outputs) or (n_samples,)
            The outputs Y, whose names label the graphs' nodes. They may be ordered categories. A
            missing value is NaN, and the rest of its row is used.
        groups : array-like of shape (n_samples,), optional
            A label shared by rows that are not independent, such as one person's visits. Pass
            it, and the weights, by name.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the estimates, in any unit. A weight adds no evidence.

        Returns
        -------
        self : GoCARTGraphRegressor
            The fitted estimator.
        """
        with fitting(self):
            self._adopt(self._read(X, y, groups, sample_weight).fit(unless_auto(self.alpha)))
        return self

    def apply(self, X: ArrayLike) -> Ints:
        """The leaf of each row of X, from 0 to ``n_leaves_ - 1``."""
        coded = self._encode(X)
        return self.tree_.apply(coded)

    def predict(self, X: ArrayLike) -> Floats:
        """The mean of Y at each row of X, shaped as Y was.

        With a ``transformer``, the values that it maps to the leaves' means: about the medians,
        and for the dates that follow those of training a forecast, one row after another.
        """
        coded = self._encode(X)
        means = self._fit.predictor.predict(coded)
        return means[:, 0] if self._flat_output else means

    def predict_precision(self, X: ArrayLike) -> Floats:
        """The precision matrix at each row of X, of shape (n_samples, n_outputs, n_outputs)."""
        leaves = self.apply(X)
        return matrices_of_rows(self.precisions_, leaves)

    def predict_covariance(self, X: ArrayLike) -> Floats:
        """The covariance matrix at each row of X, of shape (n_samples, n_outputs, n_outputs)."""
        leaves = self.apply(X)
        return matrices_of_rows(self.covariances_, leaves)

    def score_samples(self, X: ArrayLike, y: ArrayLike | None = None) -> Floats:
        """The log-likelihood of each row of outputs ``y`` given its covariates, in nats.

        A row with missing values scores what it has. Without ``y``, the value that the leaf
        expects: its negative entropy.
        """
        coded = self._encode(X)
        predictor = self._fit.predictor
        if y is None:
            entropies = [expected_log_density(it, predictor.dof) for it in self.precisions_]
            return np.array(entropies)[self.tree_.apply(coded)]
        return predictor.log_densities(coded, self._match_outputs(y, coded.shape[1]))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> float:
        """The mean log-likelihood of a row. Unlike R², it sees the graph."""
        if y is None:
            raise ValueError("score needs the outputs y.")
        scores = self.score_samples(X, y)
        return float(np.average(scores, weights=check_sample_weight(sample_weight, len(scores))))

    def prepare_path(
        self, X: ArrayLike, y: ArrayLike, groups: Any = None, sample_weight: Any = None
    ) -> PreparedPath:
        """Do the work that all alphas share, for :class:`RegularizationPath`; change nothing."""
        template = clone(self)

        def adopt(alpha: float, fit: TreeFit) -> "GoCARTGraphRegressor":
            return copy(template).set_params(alpha=alpha)._adopt(fit)

        return PreparedPath(template._read(X, y, groups, sample_weight), adopt)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the score is a likelihood, with no good value
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _encode(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        covariates = self.tree_.covariates
        table = self._read_covariates(X, reset=False)
        return encode_covariates(table.set_axis([c.name for c in covariates], axis=1), covariates)

    def _match_outputs(self, y: ArrayLike, n_rows: int) -> Floats:
        """New outputs, with their columns in the order of training."""
        outputs, names = read_outputs(y, n_rows)
        expected = self.output_names_.tolist()
        if outputs.shape[1] != len(expected):
            raise ValueError(f"Y has {outputs.shape[1]} columns, and had {len(expected)} in fit.")
        if names is None or not self._named_outputs or len(expected) == 1:
            return outputs
        if set(names) != set(expected):
            raise ValueError(f"Y has the columns {list(names)}, and had {expected} in fit.")
        return outputs[:, names.get_indexer(expected)]

    def _read_covariates(self, X: Any, reset: bool) -> pd.DataFrame:
        is_column = hasattr(X, "to_frame") and not is_table(X)
        return as_table(read_rows(self, X.to_frame() if is_column else X, reset=reset))

    def _read(self, X: ArrayLike, y: ArrayLike, groups: Any, sample_weight: Any) -> Fitter:
        """Check the parameters and the data, and note the names of the columns."""
        self._check_params()
        table = self._read_covariates(X, reset=True)
        outputs, names = read_outputs(y, len(table))
        refuse_covariance(outputs, "Y")
        weights = check_sample_weight(sample_weight, len(table))
        is_given = self.leaf_estimator is not None
        if is_given and (np.isnan(outputs).any() or np.ptp(weights[weights > 0]) > 0):
            raise ValueError(
                "leaf_estimator is fitted to the rows as they are, and takes neither NaN in Y nor "
                "unequal weights. Leave leaf_estimator=None."
            )
        self.output_names_ = np.arange(outputs.shape[1]) if names is None else names.to_numpy()
        self._named_outputs, self._flat_output = names is not None, np.asarray(y).ndim == 1
        require_room(1, outputs.shape[1])
        rows = np.flatnonzero((weights > 0) & ~np.isnan(outputs).all(axis=1))
        if len(rows) < 2:
            raise ValueError(
                f"A covariance needs at least 2 rows, and there is {len(rows)} sample."
            )
        if (is_empty := np.isnan(outputs[rows]).all(axis=0)).any():
            name = self.output_names_[is_empty].tolist()[0]
            raise ValueError(f"Column {name!r} of Y is all NaN. Drop it.")
        if (labels := read_groups(groups, len(table))) is not None:
            if np.asarray(groups).dtype.kind == "f" and (np.asarray(groups) % 1).any():
                raise ValueError(
                    "groups, the third argument of fit, holds fractions. If they are weights, pass "
                    "them as sample_weight=; if they are labels, convert them with astype(str)."
                )
            labels = labels[rows]
        covariates = describe_covariates(table := table.iloc[rows], self.categorical_features)
        coded = encode_covariates(table, covariates)
        settings = TreeSettings(**{name: getattr(self, name) for name in TreeSettings._fields})
        fitter = Fitter(Sample(coded, outputs[rows], covariates, weights[rows], labels), settings)
        if fitter.tested.clock is None and groups is None:
            warn_of_memory(outputs[rows], "Add their date to X or, for one person's rows, groups.")
        return fitter

    def _adopt(self, fit: TreeFit) -> Self:
        """Take a fit as the estimator's state."""
        self._fit, self._is_tuned = fit, self.alpha == "auto"
        self.tree_, self.means_, self.precisions_, dof, _, transformed, share = fit.predictor
        self.n_leaves_, self.recent_share_ = len(fit.models), share
        self.transformer_ = transformed and transformed.transformer
        self.estimators_ = [model.estimator for model in fit.models]
        self.alphas_ = np.array([model.alpha for model in fit.models])
        self.partial_correlations_ = np.array([model.partial for model in fit.models])
        self.covariances_ = symmetric_inverse(self.precisions_)
        self.degrees_of_freedom_ = np.full(self.n_leaves_, dof)
        bounds = self.tree_.bounds()
        self.leaf_bounds_ = [bounds[node] for node in self.tree_.leaves]
        gains = np.zeros(len(self.tree_.covariates))
        for _, split, _, _ in self.tree_.branches():
            gains[split.feature] += split.gain
        self.feature_importances_ = gains / (gains.sum() or 1.0)
        return self

    def _check_params(self) -> None:
        check_option(self.criterion, "criterion", ("test", "heldout", "penalized"))
        check_option(self.splitter, "splitter", ("best", "dyadic"))
        check_option(self.split_on, "split_on", ("any", "graph"))
        check_option(self.mean, "mean", ("constant", "linear"))
        check_option(self.distribution, "distribution", ("gaussian", "student"))
        for name in "alpha", "shrinkage", "fusion":
            read_strength(getattr(self, name), name)
        check_fraction(self.significance, "significance")
        check_count(self.min_samples_leaf, "min_samples_leaf", least=2)
        check_flags(self, "refit")
        if self.max_depth is not None:
            check_count(self.max_depth, "max_depth", least=0)
        if self.leaf_estimator is not None and not hasattr(self.leaf_estimator, "get_precision"):
            raise TypeError(
                "leaf_estimator must be a covariance estimator such as GraphicalLasso(), "
                f"not {self.leaf_estimator!r}."
            )
        if self.leaf_estimator is not None and self.fusion:
            raise ValueError("fusion fits all leaves together: leave leaf_estimator=None with it.")
        if self.transformer is not None and not all(
            hasattr(self.transformer, it) for it in METHODS
        ):
            raise TypeError(
                f"transformer must have the methods {list(METHODS)}, as Gaussianizer() does; got "
                f"{self.transformer!r}."
            )
