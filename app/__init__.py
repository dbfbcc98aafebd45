"""Bidspan: computing nodes that learn to schedule a graph of jobs.

The names in `__init__.pyi` load on first use, so that importing the package costs no NumPy, Numba or Ray.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
