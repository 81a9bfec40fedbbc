"""A target of events: a proportion with its trials as the weight, or a rate with its exposure."""

import numpy as np

from ._typing import Floats, Ints

_SAME_COUNT = 1e-5  # relative; rates in single precision give equal counts this closely
_WHOLE, _BY_CHANCE = 0.1, 0.25  # mean distances from a whole number: of rounded rates, and of any
_TELLING = 8  # digits of agreement; a few counts, such as 20, 90 and 110, may share a factor


def are_proportions(y: np.ndarray) -> bool:
    """Say whether y is numbers from 0 to 1, and not just those two, which would be classes."""
    return y.dtype.kind == "f" and bool(((y >= 0) & (y <= 1)).all() and (y % 1).any())


def split_trials(y: Floats, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the row, the class (0 or 1) and the weight of each row's failures and successes."""
    halves = np.array([1 - y, y]) * weights
    classes, rows = np.nonzero(halves)
    return rows, classes, halves[classes, rows]


def event_unit(rates: Floats, exposures: Floats, is_binomial: bool) -> float | None:
    """Return what one event adds to a rate times its exposure; None unless events are whole.

    It is 1 as a rule, but 100,000 for a rate in 100,000 people, and any number for scaled weights.
    """
    amounts = np.array([rates, 1 - rates] if is_binomial else [rates]) * exposures
    if not len(amounts := np.unique(amounts[amounts > 0])):
        return None
    steps, rates = np.diff(amounts, prepend=0), np.unique(rates[exposures > 0])
    exposures = exposures[exposures > 0]
    # Only the rounding of rates excuses a miss: amounts that all lie near 10 are no tens.
    rounding = np.ptp(rates) / len(rates) * exposures.mean() / 2
    # Under equal exposures, the least step may be no more than the last digit of rounded rates.
    scaled = steps[steps > _SAME_COUNT * amounts].min() if np.ptp(exposures) else exposures[0]
    powers = 10 ** (np.round(np.log10(amounts[0])) - np.arange(8))
    for unit in sorted({scaled, 1.0, *powers[powers > 1]}, reverse=True):
        counts = amounts / unit
        miss = np.abs(counts - np.rint(counts).clip(1)).mean()
        digits = len(amounts) * np.log10(_BY_CHANCE / max(miss, _BY_CHANCE / max(unit, 10)))
        is_whole = miss < min(rounding / unit + _SAME_COUNT * counts.max(), _WHOLE)
        if is_whole and (unit == 1 or digits >= _TELLING):
            return float(unit)
    return None
