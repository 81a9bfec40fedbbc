"""The public data sets that the papers used, downloaded once and checked."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_file
from sklearn.utils import Bunch

_HOST = "https://raw.githubusercontent.com/"
_HALLAC = _HOST + "davidhallac/NetworkLasso/466071eb4ca65b1deebc8684f772d3ec5956e9d3/Data/"
_BOUCHE = _HOST + "BoucheDimitri/SpatioTempOvk/8ed87d652da3e5170f76d95732b50c8cb3725845/data/"
_SOURCES = {
    "Sacramentorealestatetransactions.csv": (
        _HALLAC,
        "c22e73918e116d23d481f27ec66ad5abf910b6cce595704541a8fcde2014f91a",
    ),
    "CalIt2.csv": (_HALLAC, "a32ba985c2dc2d6e47bf102575e61b161c848476c1eca9e82dd3509e36f34804"),
    "CalIt2Events.csv": (
        _HALLAC,
        "fe23b19c76774c3968d3b0a667902926b52b1631db218d27139ee0601972c25b",
    ),
    "NA-1990-2002-Monthly.csv": (
        _BOUCHE,
        "5feb85299b35308ce071130d34515fc11b06b32fbd9102d7b7c06d357f9fdf3e",
    ),
}


def fetch_sacramento(*, data_home: str | os.PathLike[str] | None = None) -> Bunch:
    """Load 985 house sales of May 2008 around Sacramento, as Hallac, Leskovec and Boyd used them.

    Parameters
    ----------
    data_home : path, default=None
        The folder whose ``upstream/`` holds the download. By default the environment variable
        ``SKLEARN_GRAPHLEARN_DATA`` or, where that is not set, scikit-learn's data folder.

    Returns
    -------
    sales : Bunch
        ``data`` has the columns beds, baths, sqft (NaN where not recorded), lat and lon;
        ``target`` is the price in dollars; ``frame`` adds each sale's address, type and date.
    """
    frame = _read("Sacramentorealestatetransactions.csv", data_home, dtype={"zip": str})
    frame = frame.rename(columns={"sq__ft": "sqft", "latitude": "lat", "longitude": "lon"})
    sizes = ["beds", "baths", "sqft"]
    frame[sizes] = frame[sizes].replace(0, np.nan)
    frame["sale_date"] = pd.to_datetime(frame["sale_date"], format="%a %b %d %H:%M:%S EDT %Y")
    return Bunch(data=frame[[*sizes, "lat", "lon"]].copy(), target=frame["price"], frame=frame)


def fetch_calit2(*, data_home: str | os.PathLike[str] | None = None) -> Bunch:
    """Load 15 weeks of door counts at the CalIt2 building, by Ihler, Hutchins and Smyth.

    Parameters
    ----------
    data_home : path, default=None
        As in :func:`fetch_sacramento`.

    Returns
    -------
    doors : Bunch
        ``data`` has a row for each of 5,040 half-hours, indexed by time, with the counts
        ``inflow`` and ``outflow``. ``events`` lists the 30 scheduled events: the times ``start``
        and ``end``, and their positions in ``data``, ``start_row`` and ``end_row``.
    """
    counts = _read("CalIt2.csv", data_home, names=["flow", "date", "time", "count"])
    counts["time"] = _timestamps(counts["date"], counts["time"])
    flows = counts.pivot(index="time", columns="flow", values="count")
    data = pd.DataFrame({"inflow": flows[9], "outflow": flows[7]})
    names = ["number", "date", "start", "end", "start_row", "end_row"]
    listed = _read("CalIt2Events.csv", data_home, names=names).dropna()
    events = pd.DataFrame(
        {name: _timestamps(listed["date"], listed[name]) for name in ("start", "end")}
    ).join(listed[["start_row", "end_row"]].astype(int))
    return Bunch(data=data, events=events)


def fetch_climate(*, data_home: str | os.PathLike[str] | None = None) -> Bunch:
    """Load 156 months of 18 climate variables at 125 North American sites, by Lozano et al.

    Parameters
    ----------
    data_home : path, default=None
        As in :func:`fetch_sacramento`.

    Returns
    -------
    climate : Bunch
        ``frame`` has a row a site and month: YEAR, MONTH, LAT, LONG, then the variables.
        ``data`` is its LAT and LONG, and ``target`` its variables, from CO2 on. UV and DIR have
        missing values, and DTR is TMX − TMN up to rounding.
    """
    frame = _read("NA-1990-2002-Monthly.csv", data_home)
    return Bunch(data=frame[["LAT", "LONG"]].copy(), target=frame.iloc[:, 4:].copy(), frame=frame)


def _read(name: str, data_home: str | os.PathLike[str] | None, **options: Any) -> pd.DataFrame:
    """Read a CSV file from the cache, which is filled first if need be."""
    home = data_home or os.environ.get("SKLEARN_GRAPHLEARN_DATA")
    folder = Path(home).expanduser() / "upstream" if home else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    address, checksum = _SOURCES[name]
    path = fetch_file(address + name, folder=folder, local_filename=name, sha256=checksum)
    return pd.read_csv(path, **options)


def _timestamps(dates: pd.Series, times: pd.Series) -> pd.Series:
    return pd.to_datetime(dates + " " + times, format="%m/%d/%y %H:%M:%S")
