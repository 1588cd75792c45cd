"""The network that maps views to MKKM's indicator matrix (Wang et al. 2017, Figure 2)."""

import functools
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float


class IndicatorRegressor(nn.Module):
    """A 1-D convolution and max pooling on each view, joined, then four dense layers."""

    n_outputs: int
    widths: tuple[int, ...]
    channels: int
    window: int = 3
    pool: int = 2

    @nn.compact
    def __call__(self, views: Sequence[Array]) -> Float[Array, "rows outputs"]:
        hidden = jnp.hstack([self._features(index, view) for index, view in enumerate(views)])
        for depth, width in enumerate(self.widths):
            hidden = nn.relu(nn.Dense(width, name=f"hidden{depth}")(hidden))
        return nn.Dense(self.n_outputs, name="output")(hidden)

    def _features(self, index: int, view: Array) -> Array:
        # A dense layer over shifted copies is the convolution, and stays fast inside `scan`.
        length = -(-view.shape[1] // self.pool) * self.pool
        before = self.window // 2
        padded = jnp.pad(view, ((0, 0), (before, length + self.window - view.shape[1])))
        convolve = nn.Dense(self.channels, name=f"convolution{index}")

        def responses(phase: int) -> Array:
            shifts = range(phase, phase + self.window)
            return convolve(jnp.stack([padded[:, s : s + length : self.pool] for s in shifts], -1))

        pooled = functools.reduce(jnp.maximum, map(responses, range(self.pool)))
        return nn.relu(pooled).reshape(len(view), -1)
