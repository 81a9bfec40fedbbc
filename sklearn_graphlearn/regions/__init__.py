"""Divide a graph into a few connected regions, each with one linear model."""

from ._borders import find_cut
from ._division import Regions, find_regions
from ._models import RegionModels
from ._rows import sort_rows
