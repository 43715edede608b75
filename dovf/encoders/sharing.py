"""Fitting PCA, k-means or a mixture only once, when several encoders want the same."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Fit = TypeVar("Fit", bound=Callable[..., Any])

_fitted: ContextVar[dict[object, dict[str, Any]] | None] = ContextVar("fitted", default=None)


@contextmanager
def sharing_fits() -> Iterator[None]:
    """Within this block, the same estimator on the same rows takes the earlier result."""
    token = _fitted.set({})
    try:
        yield
    finally:
        _fitted.reset(token)


def shared(fit: Fit) -> Fit:
    @wraps(fit)
    def fit_once(self: Any, rows: np.ndarray, *args: Any, **kwargs: Any) -> Any:
        if (known := _fitted.get()) is None:
            return fit(self, rows, *args, **kwargs)
        digest = hashlib.sha256(np.ascontiguousarray(rows).data).digest()
        key = (type(self), *self.get_params().values(), rows.shape, digest)
        if key not in known:
            known[key] = dict(vars(fit(self, rows, *args, **kwargs)))
        vars(self).update(known[key])
        return self

    return cast(Fit, fit_once)
