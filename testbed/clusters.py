"""Single clouds, and groups of known shape. Each function takes a random generator."""

import numpy as np


def _cloud(distribution, n_rows, width, *parameters):
    return lambda random: getattr(random, distribution)(*parameters, size=(n_rows, width))


def _correlated(random):
    return random.normal(size=(500, 8)) * 0.6 ** np.arange(8) @ random.normal(size=(8, 8))


def _heavy_tails(random):
    return random.normal(size=(500, 4)) / np.sqrt(random.chisquare(3, (500, 1)))


NULLS = {
    "normal, 15 x 2": _cloud("normal", 15, 2),
    "normal, 60 x 3": _cloud("normal", 60, 3),
    "normal, 300 x 1": _cloud("normal", 300, 1),
    "normal, 500 x 2": _cloud("normal", 500, 2),
    "normal, 500 x 6": _cloud("normal", 500, 6),
    "normal, 200 x 50": _cloud("normal", 200, 50),
    "uniform, 100 x 1": _cloud("uniform", 100, 1),
    "uniform, 100 x 2": _cloud("uniform", 100, 2),
    "uniform, 1,500 x 2": _cloud("uniform", 1500, 2),
    "uniform, 500 x 5": _cloud("uniform", 500, 5),
    "exponential, 500 x 3": _cloud("exponential", 500, 3),
    "lognormal, 500 x 2": _cloud("lognormal", 500, 2),
    "correlated, 500 x 8": _correlated,
    "heavy tails, 500 x 4": _heavy_tails,
    "an arc, 200 x 2": lambda random: _arc(random, 200, 3),
    "a ring, 800 x 2": lambda random: _arc(random, 800, 2 * np.pi),
    "rounded, 500 x 3": lambda random: random.normal(size=(500, 3)).round(),
    "rows entered thrice": lambda random: random.normal(size=(200, 3)).repeat(3, axis=0),
}


def _mixture(sizes, width, distance, shape=lambda random, noise: noise):
    """Groups of unit variance, of which the closest two are ``distance`` apart."""

    def draw(random):
        centres = random.normal(size=(len(sizes), width))
        lengths = np.linalg.norm(centres[:, None] - centres, axis=2)
        centres *= distance / lengths[lengths > 0].min()
        rows = [shape(random, random.normal(size=(size, width))) for size in sizes]
        truth = np.repeat(np.arange(len(sizes)), sizes)
        return centres[truth] + np.vstack(rows), truth

    return draw


def _stretch(random, noise):
    width = noise.shape[1]
    return noise @ random.normal(size=(width, width)) / np.sqrt(width)


def _skew(random, noise):
    return np.exp(0.5 * noise) / 0.6


def _widen(random, noise):
    return noise * random.uniform(0.4, 1.5)


def spirals(random):
    truth, turn = np.arange(900) % 3, 1 + 5 * np.sqrt(random.random(900))
    points = turn * np.exp(1j * (turn + 2 * np.pi * truth / 3))
    return np.c_[points.real, points.imag] + random.normal(0, 0.15, (900, 2)), truth


def waves(random):
    truth, along = np.arange(800) % 2, random.uniform(0, 10, 800)
    return np.c_[along, np.sin(along) + 2 * truth + random.normal(0, 0.17, 800)], truth


def links(random):
    truth, turn = np.arange(600) % 2, random.uniform(0, 2 * np.pi, 600)
    rings = np.c_[np.cos(turn) + truth, np.sin(turn) * truth, np.sin(turn) * (1 - truth)]
    return rings + random.normal(0, 0.1, (600, 3)), truth


def _arc(random, n_rows, angle, noise=0.08):
    turn = random.uniform(0, angle, n_rows)
    return np.c_[np.cos(turn), np.sin(turn)] + random.normal(0, noise, (n_rows, 2))


def bowl(random):
    rows = np.r_[_arc(random, 330, 4), random.normal(0, 0.15, (170, 2))]
    return rows, np.repeat([0, 1], [330, 170])


def hooks(random):
    truth = np.repeat([0, 1, 2], [100, 300, 900])
    return _arc(random, len(truth), 3.5) + np.outer(truth, [2.8, 0]), truth


def cigars(random):
    truth = np.arange(450) % 3
    rows = random.normal(np.outer(truth, [1.5, 2]), [3, 0.3])
    return rows @ [[1, 0.6], [0.3, 1]], truth


def face(random):
    """Two balls in a ring."""
    eyes = random.normal([[-0.3, 0], [0.3, 0]] * 80, 0.08)
    return np.r_[eyes, _arc(random, 600, 2 * np.pi, 0.05)], np.r_[[0, 1] * 80, [2] * 600]


GROUPS = {
    "two that touch": _mixture([200, 200], 2, 4),
    "two in 20 columns": _mixture([300, 150], 20, 4.5),
    "four small in 10 columns": _mixture([40] * 4, 10, 5),
    "six in 50 columns": _mixture([80] * 6, 50, 7),
    "unequal sizes": _mixture([600, 150, 40, 15], 3, 6),
    "unequal spreads": _mixture([100] * 5, 4, 5, _widen),
    "stretched": _mixture([120] * 8, 12, 5, _stretch),
    "skewed": _mixture([150] * 3, 8, 5, _skew),
    "thirty of four": _mixture([4] * 30, 5, 20),
    "fifty of twenty": _mixture([20] * 50, 3, 8),
    "spirals": spirals,
    "waves": waves,
    "links": links,
    "bowl": bowl,
    "hooks": hooks,
    "cigars": cigars,
    "face": face,
}
