"""Coordinates on a sphere, in which inner products compare the rows of any view alike."""

from typing import TypedDict

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mvc_jax.ops.distances import matmul, squared_norms, unit_rows
from mvc_jax.ops.eigen import Eigenpairs, top_eigenpairs


def principal_axes(centred: Float[Array, "rows width"], count: int) -> Eigenpairs:
    """Up to `count` leading axes of centred rows, with the sum of squares along each."""
    width = centred.shape[1]
    start = jax.random.normal(jax.random.key(0), (width, min(count, width)))
    # The scatter matrix is worth forming only while it is smaller than the rows.
    if width <= len(centred):
        squares, axes = top_eigenpairs(matmul(centred.T, centred), start, 1e-2)
    else:
        squares, axes = top_eigenpairs(lambda x: matmul(centred.T, matmul(centred, x)), start, 1e-2)
    return Eigenpairs(jnp.maximum(squares, 0), axes)


def principal_components(
    rows: Float[Array, "rows width"], count: int
) -> Float[Array, "rows count"]:
    """The rows on their leading axes, with zero columns if they have fewer than `count`."""
    centred = rows - jnp.mean(rows, axis=0, keepdims=True)
    return widened(matmul(centred, principal_axes(centred, count).vectors), count)


def widened(rows: Float[Array, "rows narrow"], width: int) -> Float[Array, "rows width"]:
    return jnp.pad(rows, ((0, 0), (0, width - rows.shape[1])))


def lift_height(variances: Float[Array, " width"]) -> Float[Array, ""]:
    """Half the typical spread along one axis: small beside a row's length only in many axes."""
    total = jnp.maximum(jnp.sum(variances), 1e-30)
    return 0.5 * jnp.sqrt(jnp.sum(variances * (variances / total)))


def lifted(centred: Float[Array, "rows width"], height: Array | None = None) -> Array:
    """Unit rows, after a constant column is added so that rows on one ray stay apart."""
    height = lift_height(jnp.mean(centred**2, axis=0)) if height is None else height
    return unit_rows(jnp.hstack([centred, jnp.broadcast_to(height, (len(centred), 1))]))


class Stretch(TypedDict):
    """Factors for the principal components of each view, and the heights that go with them."""

    factors: Float[Array, "views width"]
    heights: Float[Array, " views"]


def stretch(variances: Float[Array, "views width"], n_level: int | Array | None = None) -> Stretch:
    """Make about the first `n_level` components of each view equally strong, or change nothing.

    The strongest directions often hold a nuisance, such as a face's lighting, and would hide
    the others. Those beyond `n_level` keep their proportions, so noise is not raised.
    """
    floor = variances[:, :1]
    levelled = jnp.zeros_like(variances)
    if n_level is not None:
        real = (variances > 1e-6 * floor) & (jnp.arange(variances.shape[1]) < n_level)[None, :]
        floor = jnp.min(jnp.where(real, variances, floor), axis=1, keepdims=True)
        levelled = variances
    factors = jax.lax.rsqrt(jnp.maximum(levelled + floor, 1e-36))
    return Stretch(factors=factors, heights=jax.vmap(lift_height)(variances * factors**2))


def on_spheres(
    components: Float[Array, "views rows width"], present: Bool[Array, "views rows"], by: Stretch
) -> Float[Array, "views rows width+1"]:
    """Each view's stretched and lifted rows; zero where absent."""
    rows = jax.vmap(lifted)(components * by["factors"][:, None, :], by["heights"])
    return rows * present[:, :, None]


def joined(
    views: Float[Array, "views rows width"], weights: Float[Array, " views"]
) -> Float[Array, "rows views*width"]:
    """The views side by side, so that inner products are the weighted sums of the views'."""
    weighted = views * jnp.sqrt(weights)[:, None, None]
    return jnp.swapaxes(weighted, 0, 1).reshape(views.shape[1], -1)


def ridge_slopes(
    rows: Float[Array, "rows width"], targets: Float[Array, "rows targets"]
) -> Float[Array, "width targets"]:
    """Ridge regression through the origin, penalised by the mean column's sum of squares."""
    gram = matmul(rows.T, rows)
    ridge = jnp.trace(gram) / jnp.maximum(jnp.count_nonzero(jnp.diag(gram)), 1) + 1e-6
    factor = jax.scipy.linalg.cho_factor(gram + ridge * jnp.eye(len(gram)))
    return jax.scipy.linalg.cho_solve(factor, matmul(rows.T, targets))


def completed(
    views: Float[Array, "views rows width"],
    present: Bool[Array, "views rows"],
    weights: Float[Array, " views"],
) -> Float[Array, "views rows width"]:
    """Fill each view's absent rows by ridge regression on the other views."""

    def fill(index: Array) -> Array:
        known = present[index][:, None]
        others = joined(views, weights.at[index].set(0))
        slopes = ridge_slopes(others * known, views[index])
        return jnp.where(known, views[index], matmul(others, slopes))

    return jax.lax.map(fill, jnp.arange(len(views)))


def common_space(
    views: Float[Array, "views rows width"], weights: Float[Array, " views"], count: int
) -> Float[Array, "rows count"]:
    """The directions on which the views agree most: regularised MAXVAR canonical correlation."""

    def whiten(view: Array) -> Array:
        centred = view - jnp.mean(view, axis=0, keepdims=True)
        gram = matmul(centred.T, centred)
        used = jnp.count_nonzero(squared_norms(view.T))
        ridge = jnp.trace(gram) / jnp.maximum(used, 1) + 1e-6
        root = jnp.linalg.cholesky(gram + ridge * jnp.eye(len(gram)))
        return jax.scipy.linalg.solve_triangular(root, centred.T, lower=True).T

    return principal_components(joined(jax.lax.map(whiten, views), weights), count)
