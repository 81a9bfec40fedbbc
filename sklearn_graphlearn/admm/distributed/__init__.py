"""The solver's levels on a Dask cluster: one part of the graph on each worker."""

from ._backend import open_dask_backend
