"""The user's transformer, which sees each series in order, after the end of its training rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._typing import Floats, Ints
from ..covariance import Clock
from ..tables import distinct_rows

METHODS = "fit", "transform", "inverse_transform", "log_jacobian"
_REMEMBERED_ROWS = 500  # of each series; the slowest volatility has then forgotten what came before


class History(NamedTuple):
    """One series in order, from ``n_past`` training rows on; the new ``rows`` are at ``places``."""

    coded: Floats
    values: Floats
    n_past: int
    rows: Ints
    places: Ints


class Transformed:
    """A fitted clone of a transformer, and the last training rows of each series."""

    def __init__(self, transformer: Any, coded: Floats, outputs: Floats, clock: Clock | None):
        self.transformer, self._clock = clone(transformer, safe=False), clock
        self.coded, self.outputs = coded[:, :0], outputs[:0]
        if clock is None:
            self.transformer.fit(outputs)
            return
        order, starts, times = clock.timeline(coded)
        given = {"time": times, "series": np.cumsum(starts)}
        wanted = {name: it for name, it in given.items() if has_fit_parameter(transformer, name)}
        self.transformer.fit(outputs[order], **wanted)
        last = pd.Series(order).groupby(given["series"]).tail(_REMEMBERED_ROWS).to_numpy()
        self.coded, self.outputs = coded[:, last], outputs[last]

    def forward(self, coded: Floats, outputs: Floats) -> Floats:
        """The transformed rows."""
        scores = np.empty_like(outputs)
        for series in self.histories(coded, outputs):
            transformed = np.asarray(self.transformer.transform(series.values))
            scores[series.rows] = transformed[series.places]
        return scores

    def backward(self, coded: Floats, scores: Floats) -> Floats:
        """The outputs that would be transformed into these rows."""
        outputs = np.empty_like(scores)
        for _, values, n_past, rows, places in self.histories(coded, scores):
            if n_past:
                values[:n_past] = self.transformer.transform(values[:n_past])
            outputs[rows] = np.asarray(self.transformer.inverse_transform(values))[places]
        return outputs

    def histories(self, coded: Floats, values: Floats) -> list[History]:
        """Each series among the new rows, after the training rows that came before them."""
        if (clock := self._clock) is None:
            return [History(coded, values, 0, np.arange(len(values)), np.arange(len(values)))]
        old, new = np.split(clock.series(np.hstack([self.coded, coded])), [len(self.outputs)])
        histories = []
        for label, rows in pd.Series(new).groupby(new).indices.items():
            times = coded[clock.time, rows]
            # A copy of a row would be predicted from the row itself.
            places, firsts = distinct_rows(np.column_stack([times, values[rows]]))
            past = np.flatnonzero((old == label) & (self.coded[clock.time] < times.min()))
            all_coded = np.hstack([self.coded[:, past], coded[:, rows[firsts]]])
            all_values = np.vstack([self.outputs[past], values[rows[firsts]]])
            histories.append(History(all_coded, all_values, len(past), rows, len(past) + places))
        return histories
