"""The user's transformer, which sees each series in order, after the end of its training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._typing import Floats, Ints
from ..covariance import Clock
from ..tables import distinct_rows

METHODS = "fit", "transform", "inverse_transform", "log_jacobian"
_REMEMBERED_ROWS = 500  # of each series; the slowest volatility has then forgotten what came before


class Transformed:
    """A fitted clone of a transformer, and the last training rows of each series."""

    def __init__(self, transformer: Any, coded: Floats, outputs: Floats, clock: Clock | None):
        self.transformer, self._clock = clone(transformer, safe=False), clock
        self._coded, self._outputs = coded[:, :0], outputs[:0]
        if clock is None:
            self.transformer.fit(outputs)
            return
        order, starts, times = clock.timeline(coded)
        given = {"time": times, "series": np.cumsum(starts)}
        wanted = {name: it for name, it in given.items() if has_fit_parameter(transformer, name)}
        self.transformer.fit(outputs[order], **wanted)
        last = pd.Series(order).groupby(given["series"]).tail(_REMEMBERED_ROWS).to_numpy()
        self._coded, self._outputs = coded[:, last], outputs[last]

    def forward(self, coded: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """The transformed rows, and each one's log Jacobian."""
        scores, log_jacobians = np.empty_like(outputs), np.empty(len(outputs))
        for past, rows, firsts, places in self._series(coded, outputs):
            both = np.vstack([past, outputs[firsts]])
            scores[rows] = np.asarray(self.transformer.transform(both))[len(past) + places]
            log_jacobians[rows] = np.asarray(self.transformer.log_jacobian(both))[
                len(past) + places
            ]
        return scores, log_jacobians

    def backward(self, coded: Floats, scores: Floats) -> Floats:
        """The outputs that would be transformed into these rows."""
        outputs = np.empty_like(scores)
        for past, rows, firsts, places in self._series(coded, scores):
            known = self.transformer.transform(past) if len(past) else past
            both = self.transformer.inverse_transform(np.vstack([known, scores[firsts]]))
            outputs[rows] = np.asarray(both)[len(past) + places]
        return outputs

    def _series(self, coded: Floats, values: Floats) -> Iterator[tuple[Floats, Ints, Ints, Ints]]:
        """Each series' earlier training rows, its rows, the distinct ones in order, and places."""
        if (clock := self._clock) is None:
            yield self._outputs, *[np.arange(len(values))] * 3  # type: ignore[misc]
            return
        old, new = np.split(clock.series(np.hstack([self._coded, coded])), [len(self._outputs)])
        for label, rows in pd.Series(new).groupby(new).indices.items():
            times = coded[clock.time, rows]
            # A copy of a row would be predicted from the row itself.
            places, firsts = distinct_rows(np.column_stack([times, values[rows]]))
            is_earlier = (old == label) & (self._coded[clock.time] < times.min())
            yield self._outputs[is_earlier], rows, rows[firsts], places
