"""The closed-form item term."""

from typing import Any

import numpy as np

from tidewalk.auto.parts import as_weights
from tidewalk.data.grouping import Ragged
from tidewalk.runtime.jit import Array, kernel


class Regression:
    """EASE (Steck 2019): each popular item predicted from the others, in closed form."""

    def __init__(
        self, members: Ragged, weight: Array, items: Array, size: int, penalty: float
    ) -> None:
        from scipy.sparse import csr_array

        self._items = items
        choices = csr_array(
            (as_weights(weight), members.values, members.starts), (members.size, size)
        )[:, items]
        self._choices = None
        # With fewer users than items, Woodbury's identity gives a smaller matrix to invert.
        if members.size < len(items):
            self._choices = choices
            self._inverse = _inverse(_gram(choices.T.tocsr()), penalty)
            explained = np.concatenate(
                [
                    (part.T.multiply(part.T @ self._inverse)).sum(axis=1)
                    for part in _columns(choices)
                ]
            )
            self._diagonal = (1 - explained).astype(np.float32)[:, None]
        else:
            self._inverse = _inverse(_gram(choices), penalty)
            self._diagonal = self._inverse.diagonal().copy()[:, None]

    def __call__(self, history: Array, reverse: bool = False) -> Array:
        known, scores = history[self._items], np.zeros(history.shape, np.float32)
        given = known / self._diagonal if reverse else known
        if self._choices is None:
            used = np.flatnonzero(given.any(axis=1))
            is_sparse = 3 * len(used) < len(given)
            product = self._inverse[used].T @ given[used] if is_sparse else self._inverse @ given
        else:
            product = given - self._choices.T @ (self._inverse @ (self._choices @ given))
        scores[self._items] = known - (product if reverse else product / self._diagonal)
        return scores


def _columns(matrix: Any) -> list[Any]:
    by_column = matrix.tocsc()
    return [by_column[:, start : start + 2048] for start in range(0, matrix.shape[1], 2048)]


def _gram(rows: Any) -> Array:
    """``rows.T @ rows``, dense."""
    from scipy.linalg.blas import ssyrk

    size = rows.shape[1]
    if (np.diff(rows.indptr).astype(float) ** 2).sum() * 200 < rows.shape[0] * size**2:
        return (rows.T @ rows).toarray(order="F")
    gram = np.zeros((size, size), np.float32, "F")
    for start in range(0, rows.shape[0], 1024):
        gram = ssyrk(1.0, rows[start : start + 1024].toarray().T, 1.0, gram, overwrite_c=True)
    return gram


def _inverse(gram: Array, penalty: float) -> Array:
    """Reads only the upper triangle."""
    from scipy.linalg.lapack import spotrf, spotri

    gram[np.diag_indices(len(gram))] += penalty
    gram += 1e-12  # fill-in would otherwise fade into denormal floats
    inverse = spotri(spotrf(gram, overwrite_a=True)[0], overwrite_c=True)[0]
    _mirror(inverse.T)
    return inverse.T


@kernel
def _mirror(lower: Array) -> None:
    for start in range(0, len(lower), 64):
        for column in range(min(start + 64, len(lower))):
            for row in range(max(start, column + 1), min(start + 64, len(lower))):
                lower[column, row] = lower[row, column]
