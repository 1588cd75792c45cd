"""SimpleMKKM (Liu 2023): the least, over kernel weights, of the most that H can capture."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from mvc_jax.core.method import method
from mvc_jax.core.settings import NonNegative
from mvc_jax.methods.kernel_kmeans import AverageKernelKMeans


@method
class SimpleMKKM(AverageKernelKMeans):
    """Kernel k-means whose weights keep a well-fitting kernel from taking over.

    The problem is convex in the weights, and at its optimum each is in proportion to
    `1 / trace(H' K H)`. Half steps towards that point replace the author's reduced gradient and
    line search. A kernel that fits worse gets more weight, so weights do not rank the views.

    Attributes:
        damping: This multiple of a kernel's trace is added to what H captures of it, so that a
            kernel of pure noise cannot take over instead. The paper has 0.
    """

    damping: NonNegative = 1.0

    paper_settings: ClassVar[dict[str, Any]] = AverageKernelKMeans.paper_settings | {"damping": 0.0}

    def loss(self, weights: Array, captured: Array, totals: Array) -> Float[Array, ""]:
        return jnp.sum(weights**2 * (captured + self.damping * jnp.max(totals)))

    def reweigh(self, weights: Array, captured: Array, totals: Array) -> Float[Array, " kernels"]:
        return jnp.sqrt(weights / (captured + (self.damping + 1e-7) * jnp.max(totals)))
