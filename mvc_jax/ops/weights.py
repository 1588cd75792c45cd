"""Closed-form view weights, kept as logarithms: in float32 `w ** p` underflows for a large p."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float


def _log(losses: Array) -> Array:
    return jnp.log(jnp.maximum(losses, jnp.finfo(losses.dtype).tiny))


def log_view_weights(losses: Float[Array, " views"], p: ArrayLike) -> Float[Array, " views"]:
    """log w for the weights that minimise `sum(w ** p * losses)` and sum to one (CDMKM Eq. 14)."""
    return jax.nn.log_softmax(-_log(losses) / (p - 1))


def equal_log_weights(n_views: int) -> Float[Array, " views"]:
    return jax.nn.log_softmax(jnp.zeros(n_views))


def view_coefficients(log_weights: Float[Array, " views"], p: ArrayLike) -> Float[Array, " views"]:
    """`w ** p`, scaled to sum to one, which changes no assignment."""
    return jax.nn.softmax(p * log_weights)


def log_objective(
    losses: Float[Array, " views"], log_weights: Float[Array, " views"], p: ArrayLike
) -> Float[Array, ""]:
    """The logarithm of `sum(w ** p * losses)` (CDMKM Eq. 2)."""
    return jax.nn.logsumexp(p * log_weights + _log(losses))
