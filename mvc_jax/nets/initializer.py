"""First parameters for a network, from draws that need no compilation for each shape."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray


def initial_parameters(key: PRNGKeyArray, module: nn.Module, example: Any) -> Any:
    """Glorot-uniform kernels and zero biases.

    All kernels are cut from one draw: flax's own `init` compiles a generator for each of them.
    """
    shapes, tree = jax.tree.flatten(jax.eval_shape(module.init, key, example)["params"])
    draws = jax.random.uniform(key, (sum(shape.size for shape in shapes),), jnp.float32, -1, 1)
    leaves: list[Array] = []
    start = 0
    for shape in shapes:
        fans = math.prod(shape.shape[:-2]) * sum(shape.shape[-2:])
        limit = math.sqrt(6 / fans) if shape.ndim > 1 else 0
        leaves.append(limit * draws[start : start + shape.size].reshape(shape.shape))
        start += shape.size
    return jax.tree.unflatten(tree, leaves)
