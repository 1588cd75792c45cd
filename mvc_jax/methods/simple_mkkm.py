"""SimpleMKKM (Liu 2023): the least, over kernel weights, of the most that H can capture."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from mvc_jax.core.method import method
from mvc_jax.methods.kernel_kmeans import AverageKernelKMeans


@method
class SimpleMKKM(AverageKernelKMeans):
    """Kernel k-means whose weights keep any one kernel from taking over.

    The problem is convex in the weights, and at its optimum each is in proportion to
    `1 / trace(H' K H)`. Half steps towards that point replace the author's reduced gradient and
    line search. A kernel that fits worse gets more weight, so weights do not rank the views.
    """

    def loss(self, weights: Array, captured: Array, totals: Array) -> Float[Array, ""]:
        return jnp.sum(weights**2 * captured)

    def reweigh(self, weights: Array, captured: Array, totals: Array) -> Float[Array, " kernels"]:
        return jnp.sqrt(weights / jnp.maximum(captured, 1e-6 * jnp.max(captured)))
