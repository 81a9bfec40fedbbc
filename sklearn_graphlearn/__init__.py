"""Models shaped by a graph, as scikit-learn estimators."""

import lazy_loader

__version__ = "0.3.0.dev0"

# The names are listed in __init__.pyi, and each module is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
