"""Multiple kernel k-means (Huang, Chuang and Chen 2012, as in Wang et al. 2017, Eq. 2)."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from mvc_jax.core.method import method
from mvc_jax.core.settings import NonNegative
from mvc_jax.methods.kernel_kmeans import AverageKernelKMeans
from mvc_jax.ops.weights import log_view_weights


@method
class MKKM(AverageKernelKMeans):
    """Kernel k-means that gives the most weight to the kernels that its clusters explain best.

    Attributes:
        damping: This multiple of a kernel's trace is added to its loss, so that a kernel of
            rank near k, whose loss can be near zero, cannot take over. The paper has 0.
    """

    damping: NonNegative = 1.0

    paper_settings: ClassVar[dict[str, Any]] = AverageKernelKMeans.paper_settings | {"damping": 0.0}

    def loss(self, weights: Array, captured: Array, totals: Array) -> Float[Array, ""]:
        return jnp.sum(weights**2 * self._kernel_losses(captured, totals))

    def reweigh(self, weights: Array, captured: Array, totals: Array) -> Float[Array, " kernels"]:
        return jnp.exp(log_view_weights(self._kernel_losses(captured, totals), 2.0))

    def _kernel_losses(self, captured: Array, totals: Array) -> Array:
        # As if each kernel had the largest trace: absent rows must not make one look better.
        unexplained = jnp.maximum(1 - captured / jnp.maximum(totals, 1e-30), 1e-7)
        return (unexplained + self.damping) * jnp.max(totals)
