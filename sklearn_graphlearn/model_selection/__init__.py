"""Choose alpha by cross-validation, and calibrate intervals on the folds' errors."""

from ._intervals import ErrorModel
from ._path import RegularizationPath
