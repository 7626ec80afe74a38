"""How strongly the columns of a table depend on one another."""

from typing import Any

import numpy as np

from simplexnet._base.checks import Floats, one_of, real_array, whole
from simplexnet._base.errors import InputError
from simplexnet._base.threads import run_blocks
from simplexnet.filtering.dependence_kernels import mutual_information, rank

METHODS = ("pearson", "spearman", "mutual-information")
MAX_BINS = 255
FEW_ROWS = 1 / 3  # of the fullest column's values


def dependence(table: Any, method: str = "pearson", *, bins: int | None = None) -> Any:
    """The dependence of every pair of columns, as weights for `tmfg` or `mfcf`.

    Each pair is measured on the rows where both have a finite value. A pair that shares fewer than three
    such rows, or in which one column is constant, gets zero. Few rows agree by chance, so a pair that has under
    a third as many as the fullest column is scaled down by its share of them.

    Parameters
    ----------
    table
        (rows, n) numbers: an array or a data frame.
    method
        "pearson" or "spearman" for the squared correlation, or "mutual-information", in nats. Ranks and
        bins come from all of a column's values, whichever column it is paired with.
    bins
        For mutual information, the number of bins of equal count; by default the cube root of the rows.
        A column with no more distinct values than that gets one bin for each.

    Returns
    -------
    ndarray or DataFrame
        (n, n) symmetric and not negative. A pandas frame gives a frame, labelled by its columns.
    """
    one_of(method, METHODS, "method")
    columns = _columns(table)
    known = ~np.isnan(columns)
    if method == "mutual-information":
        weights = _mutual_information(columns, bins)
    elif bins is not None:
        raise InputError(f"bins applies to mutual information, not to {method!r}")
    else:
        weights = _correlation(_ranks(columns) if method == "spearman" else columns)
        np.minimum(np.square(weights, out=weights), 1, out=weights)
    if not known.all():
        present = known.astype(np.float32)
        shares = present @ present.T / max(known.sum(axis=1).max(), 1)
        np.multiply(weights, shares, out=weights, where=shares < FEW_ROWS)
    if hasattr(table, "iloc"):
        return type(table)(weights, index=table.columns, columns=table.columns, copy=False)
    return weights


def correlation(table: Any, of_ranks: bool) -> Floats:
    """(n, n) the correlations that `dependence` squares, with their signs."""
    columns = _columns(table)
    return _correlation(_ranks(columns) if of_ranks else columns).clip(-1, 1)


def _columns(table: Any) -> Floats:
    """(n, rows) a copy of the table, with NaN for whatever is missing or infinite."""
    if hasattr(table, "iloc") and table.ndim == 2:
        for name, dtype in table.dtypes.items():
            if dtype.kind not in "fiubO":
                raise InputError(f"column {name!r} holds {dtype}, not numbers")
        table = np.array([_numbers(name, column) for name, column in table.items()]).T
    values = real_array(table, "table")
    if values.ndim != 2 or not values.size:
        raise InputError(f"table must have shape (rows, columns), not {values.shape}")
    columns = np.array(values.T, dtype=np.float64, order="C")
    columns[np.isinf(columns)] = np.nan
    return columns


def _numbers(name: Any, column: Any) -> Floats:
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} does not hold numbers: {error}") from error


def _ranks(columns: Floats) -> Floats:
    """Replace each value by its rank in its column, counted from 0.5. Ties share their mean rank."""
    block = 1 + (1 << 15) // columns.shape[1]
    run_blocks(lambda a, b: rank(columns[a:b], np.argsort(columns[a:b])), len(columns), block)
    return columns


def _correlation(x: Floats) -> Floats:
    known = ~np.isnan(x)
    # Shifting by one of its own values makes a constant column exactly zero; scaling keeps squares in range.
    x -= np.take_along_axis(x, known.argmax(axis=1)[:, None], axis=1)
    x[~known] = 0
    x /= np.maximum(np.abs(x).max(axis=1, keepdims=True), np.finfo(float).tiny)
    x -= known * (x.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
    x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), np.finfo(float).tiny)
    products = x @ x.T
    if known.all() and x.shape[1] >= 3:
        return products
    present = known.astype(np.float64)
    counts = present @ present.T
    sums, squares = x @ present.T, x**2 @ present.T  # (n, n): of column i, over the rows that j has too
    means = sums / np.maximum(counts, 1)
    spread = squares - sums * means
    varies = (spread > 1e-12 * squares) & (counts >= 3)
    covariance = products - means * means.T * counts
    scales = np.sqrt(np.maximum(spread * spread.T, 0))
    return np.divide(covariance, scales, out=np.zeros_like(spread), where=varies & varies.T)


def _mutual_information(columns: Floats, bins: int | None) -> Floats:
    n, rows = columns.shape
    count = int(np.clip(round(rows ** (1 / 3)), 2, MAX_BINS)) if bins is None else whole(bins, "bins", 2)
    if count > MAX_BINS:
        raise InputError(f"bins must be at most {MAX_BINS}, not {count}")
    codes = np.full((n, rows), count, np.uint8)
    for code, column in zip(codes, _ranks(columns), strict=True):
        known = ~np.isnan(column)
        ranks, index = np.unique(column[known], return_inverse=True)
        code[known] = index if len(ranks) <= count else (ranks * count // len(index))[index]
    x_log_x = np.arange(rows + 1) * np.log(np.maximum(np.arange(rows + 1), 1))
    weights = np.empty((n, n))
    block = max(1, 10**8 // (n * (rows + count**2)))
    run_blocks(lambda *span: mutual_information(codes, count, x_log_x, weights, *span), n, block)
    return weights
