"""SciPy's k-d tree, split at midpoints.

Its usual split at medians recurses for ever where most points have a coordinate of exactly zero,
once denormal numbers are flushed, as they are for the networks' speed.
"""

from __future__ import annotations

from functools import partial

from scipy import spatial

KDTree = partial(spatial.KDTree, balanced_tree=False)
