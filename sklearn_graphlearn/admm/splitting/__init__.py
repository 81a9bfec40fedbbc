"""The method for losses made of rows: ADMM on the edges' differences, with multigrid."""

from ._method import Splitting, suits
