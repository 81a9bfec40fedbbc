"""A transformer that makes outputs roughly independent and roughly normal."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._estimator import Estimator
from .._typing import Floats, Ints
from .._validation import fitting, read_groups, read_rows
from ..tables import ColumnCoding, as_rows, distinct_rows, find_originals, kind_of
from ._series import fit_dynamics
from ._time import Timeline
from ._variables import dates_of, read_variables

_FEWEST_KNOTS, _MOST_KNOTS = 5, 25
_ROWS_BEYOND = 5  # the last knot, so that it is no outlier
_BEND = 2.0  # of the tails, in which a value's score grows as its logarithm


class Margin(NamedTuple):
    """An increasing map of one column: straight between knots and, by ``bend``, slower beyond."""

    knots: Floats
    scores: Floats
    bend: float

    @classmethod
    def of(cls, column: Floats) -> "Margin":
        """Join the column's quantiles to the normal ones if AIC favours that, else standardise."""
        if len(column := column[column == column]) == 0 or np.ptp(column) == 0:
            return cls(np.r_[0.0, 1.0] + column[:1].sum(), np.r_[0.0, 1.0], 1e-9)
        n, mean, deviation = len(column), column.mean(), column.std()
        straight = cls(np.r_[mean, mean + deviation], np.r_[0.0, 1.0], 1e-9)
        n_knots = int(np.clip(1.5 * n ** (1 / 3), _FEWEST_KNOTS, _MOST_KNOTS))
        scores = np.linspace(1, -1, n_knots) * ndtri(min(_ROWS_BEYOND / n, 0.05))
        quantiles = np.quantile(column, ndtr(scores), method="inverted_cdf")
        knots, ties = np.unique(quantiles, return_inverse=True)
        if len(knots) < 2:
            return straight
        curved = cls(knots, np.bincount(ties, scores) / np.bincount(ties), _BEND)
        mapped, log_slopes = curved.forward(column)
        gain = np.sum(log_slopes + np.log(deviation / mapped.std()))
        return curved if gain > len(knots) else straight

    def forward(self, column: Floats) -> tuple[Floats, Floats]:
        """The scores, and the log of the map's slope at each value."""
        inside = np.clip(column, self.knots[0], self.knots[-1])
        slopes = self._slopes()[np.searchsorted(self.knots[1:-1], column)]
        beyond = self.bend * slopes * (column - inside)
        scores = np.interp(inside, self.knots, self.scores) + np.arcsinh(beyond) / self.bend
        return scores, np.log(slopes / np.hypot(1, beyond))

    def backward(self, scores: Floats) -> Floats:
        inside = np.clip(scores, self.scores[0], self.scores[-1])
        slopes = self._slopes()[np.searchsorted(self.scores[1:-1], scores)]
        beyond = np.sinh(self.bend * (scores - inside)) / self.bend / slopes
        return np.interp(inside, self.scores, self.knots) + beyond

    def _slopes(self) -> Floats:
        return np.diff(self.scores) / np.diff(self.knots)


class Gaussianizer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Turn each column into roughly independent, roughly normal values, invertibly.

    Along a time, each value first loses what earlier rows predict of it, and is divided by its
    recent volatility. With or without one, its column's quantiles are then mapped to the normal's::

        z_t = g((y_t − Σ_k φ_k·y_{t−k}) / s_t)

    The autoregression φ has one order for all columns, up to 24, which BIC chooses. It is fitted
    beside any steps or trends, which therefore stay in z. A positive column that wanders like a
    price is first taken in logarithms. s is a GARCH(1, 1) deviation, with a part that all columns
    share. Each stage is left out where it does not pay for its parameters.

    Missing values stay missing, an ordered categorical column counts as its codes, and copies of a
    row count once. Each call starts each series afresh: to carry one on, pass its last rows too.

    Attributes
    ----------
    autoregression_ : ndarray of shape (n_features_in_, order)
        Each column's φ; it has no columns if there is no memory, or no time.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where these were all strings.

    Examples
    --------
    Prices become standardised returns:

    >>> import numpy as np, pandas as pd
    >>> from sklearn_graphlearn import Gaussianizer
    >>> returns = np.random.default_rng(0).normal(0, 0.02, size=(1000, 3))
    >>> prices = pd.DataFrame(np.exp(returns.cumsum(axis=0)), pd.bdate_range("2020", periods=1000))
    >>> transformer = Gaussianizer().fit(prices)
    >>> Z = transformer.transform(prices)
    >>> print(np.corrcoef(Z[:, 0], returns[:, 0])[0, 1].round(1))
    1.0
    >>> np.allclose(transformer.inverse_transform(Z), prices)
    True
    """

    _accepts = "allow_nan", "sparse"

    def fit(self, Y: Any, y: Any = None, *, time: Any = None, series: Any = None) -> Self:
        """Learn each column's memory, volatility and margin.

        Parameters
        ----------
        Y : array-like or DataFrame of shape (n_samples, n_features)
            The rows. A missing value is NaN.
        y : None
            Ignored, as a pipeline's target is, unless it holds dates: those count as ``time``.
        time : array-like of shape (n_samples,), optional
            Each row's date or number in time; by default the index of Y, if that holds dates.
            Without one the rows are independent, and only the margins are mapped.
        series : array-like of shape (n_samples,), optional
            In a panel, the label of each row's series.

        Returns
        -------
        self : Gaussianizer
            The fitted transformer.
        """
        with fitting(self):
            values, time = read_variables(read_rows(self, Y, reset=True), "Y"), _time(Y, y, time)
            self._dynamics = None
            self.autoregression_: Floats = np.empty((values.shape[1], 0))
            if time is None:
                values = values[np.unique(find_originals(values))]
            else:
                timeline = _arrange(values, time, series)[0]
                self._dynamics = fit_dynamics(values[timeline.order], timeline)[0]
                self.autoregression_ = self._dynamics.coef
                values = self._dynamics.forward(values[timeline.order], timeline.starts)[0]
            self._margins = [Margin.of(column) for column in values.T]
        return self

    def transform(self, Y: Any, time: Any = None, series: Any = None) -> Floats:
        """The rows as normal scores.

        ``time`` and ``series`` are as in :meth:`fit`. If that had a time and this has none, the
        rows are taken to stand in order.
        """
        return self._forward(Y, time, series)[0]

    def fit_transform(self, Y: Any, y: Any = None, *, time: Any = None, series: Any = None) -> Any:
        """Call :meth:`fit` and then :meth:`transform`, with the same times."""
        time = _time(Y, y, time)
        return self.fit(Y, time=time, series=series)._forward(Y, time, series)[0]

    def log_jacobian(self, Y: Any, time: Any = None, series: Any = None) -> Floats:
        """For each row, what to add to the log density of its scores to get that of its values."""
        return np.nansum(self._forward(Y, time, series)[1], axis=1)

    def inverse_transform(self, Z: Any, time: Any = None, series: Any = None) -> Floats:
        """The rows that :meth:`transform` turns into Z, given the same ``time`` and ``series``."""
        check_is_fitted(self)
        scores = read_variables(as_rows(Z, "Z"), "Z")
        if scores.shape[1] != self.n_features_in_:
            raise ValueError(f"Z has {scores.shape[1]} columns, and Y had {self.n_features_in_}.")
        values = np.column_stack(list(map(Margin.backward, self._margins, scores.T)))
        if self._dynamics is None:
            return values
        timeline, places = _arrange(values, _time(Z, None, time), series)
        return self._dynamics.backward(values[timeline.order], timeline.starts)[places]

    def _forward(self, Y: Any, time: Any, series: Any) -> tuple[Floats, Floats]:
        """The scores, and the log of each one's slope, which is NaN where it is missing."""
        check_is_fitted(self)
        values = read_variables(read_rows(self, Y, reset=False), "Y")
        log_slopes: Floats = np.zeros(values.shape)
        if self._dynamics is not None:
            timeline, places = _arrange(values, _time(Y, None, time), series)
            filtered = self._dynamics.forward(values[timeline.order], timeline.starts)
            values, log_slopes = (part[places] for part in filtered)
        mapped = np.array(list(map(Margin.forward, self._margins, values.T)))
        return mapped[:, 0].T, log_slopes + mapped[:, 1].T


def _time(Y: Any, y: Any, time: Any) -> Any:
    """The times that were given, in whichever of the three ways."""
    if time is None and y is not None and np.asarray(y).ndim == 1:
        time = y if kind_of(pd.Series(np.asarray(y))) == "date" else None
    return dates_of(Y) if time is None else time


def _arrange(values: Floats, time: Any, series: Any) -> tuple[Timeline, Ints]:
    """The timeline of the rows that are no copies, and each row's place on it."""
    column = pd.Series(np.arange(len(values)) if time is None else time)
    coding = ColumnCoding.of("time", column)
    if len(column) != len(values) or coding.kind == "category":
        raise ValueError(f"time must hold a date or a number for each of the {len(values)} rows.")
    times, labels = coding.encode(column), read_groups(series, len(values))
    labels = np.zeros(len(times), np.intp) if labels is None else labels
    places, firsts = distinct_rows(np.column_stack([labels, times, values]))
    timeline = Timeline.of(times[firsts], labels[firsts])  # they are sorted already
    return timeline._replace(order=firsts), places
