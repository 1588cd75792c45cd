"""Stride-2 convolutions as matrix products.

XLA's own are many times slower inside `scan` on a CPU, and not repeatable on a GPU.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def patches(
    images: Float[Array, "batch height width channels"], size: int
) -> Float[Array, "batch half_height half_width size*size*channels"]:
    """The window around every second pixel, with zeros beyond the edges."""
    batch, *sides, channels = images.shape
    (height, width), reach = (-(-side // 2) for side in sides), size // 2
    edges = [(reach, side % 2 + reach) for side in sides]
    padded = jnp.pad(images, [(0, 0), *edges, (0, 0)])
    # With odd and even pixels apart, each window position is a slice without strides.
    grid = padded.reshape(batch, height + reach, 2, width + reach, 2, channels)
    phases = [[grid[:, :, row, :, column] for column in range(2)] for row in range(2)]
    return jnp.concatenate(
        [
            phases[row % 2][column % 2][:, row // 2 :, column // 2 :][:, :height, :width]
            for row in range(size)
            for column in range(size)
        ],
        axis=-1,
    )


class Downsample(nn.Module):
    """A convolution that halves each side, rounding up."""

    size: int
    channels: int

    @nn.compact
    def __call__(self, images: Array) -> Array:
        shape = (self.size, self.size, images.shape[-1], self.channels)
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        return (
            patches(images, self.size) @ kernel.reshape(-1, self.channels) + bias[None, None, None]
        )


class Upsample(nn.Module):
    """The transposed convolution, back to images of `shape` (height, width, channels)."""

    size: int
    shape: tuple[int, int, int]

    @nn.compact
    def __call__(self, codes: Array) -> Array:
        shape = (self.size, self.size, self.shape[-1], codes.shape[-1])
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, self.shape[-1:])
        images = jax.ShapeDtypeStruct((len(codes), *self.shape), codes.dtype)
        overlay = jax.linear_transpose(functools.partial(patches, size=self.size), images)
        return overlay(codes @ kernel.reshape(-1, codes.shape[-1]).T)[0] + bias[None, None, None]
