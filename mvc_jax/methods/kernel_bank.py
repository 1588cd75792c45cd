"""Every kernel of every view, between the fitted rows or from new rows to them."""

from typing import NamedTuple, TypedDict

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from mvc_jax.data.views import Views, zero_absent
from mvc_jax.ops.distances import matmul, squared_norms
from mvc_jax.ops.kernels import (
    KernelKind,
    KernelMoments,
    kernel_values,
    normalize_kernel,
    row_means,
    unit_scales,
)


class ViewLandmarks(TypedDict):
    """One view's fitted rows, less `origin` and times `scale`; none for a precomputed kernel."""

    origin: Float[Array, " width"]
    scale: Float[Array, ""]
    rows: Float[Array, "landmarks width"]
    present: Bool[Array, " landmarks"]
    moments: tuple[KernelMoments, ...]


Landmarks = tuple[ViewLandmarks, ...]


class KernelBank(NamedTuple):
    """Kernels are centred and given a unit diagonal; an absent row lies at their centre.

    A precomputed kernel gets a mean diagonal of one instead, as that of new rows is unknown.
    """

    kinds: tuple[KernelKind, ...]
    bandwidths: tuple[float, ...]
    degree: int

    @property
    def specs(self) -> list[tuple[KernelKind, float]]:
        """The kind and parameter of each kernel that a view gets."""
        return [
            (kind, parameter)
            for kind in self.kinds
            for parameter in (self.bandwidths if kind == "gaussian" else (self.degree,))
        ]

    def fit(self, data: Views) -> tuple[Landmarks, tuple[Array, ...]]:
        """What `against` needs of these rows, and their kernels, view by view."""
        fitted = [self._fit_view(view, present) for view, present in data.by_view()]
        return tuple(each for each, _ in fitted), tuple(k for _, own in fitted for k in own)

    def against(self, landmarks: Landmarks, data: Views) -> tuple[Array, ...]:
        """The kernels between `data` and the fitted rows."""
        kernels = []
        for own, (view, present) in zip(landmarks, data.by_view(), strict=True):
            for (raw, diagonal), moments in zip(self._raw(own, view), own["moments"], strict=True):
                means = row_means(raw, own["present"])
                if diagonal is None:
                    scales = present * jnp.max(moments["scales"])
                else:
                    scales = unit_scales(diagonal, means, moments["grand_mean"], present)
                kernels.append(normalize_kernel(raw, means, scales, moments))
        return tuple(kernels)

    def _fit_view(self, view: Array, present: Array) -> tuple[ViewLandmarks, list[Array]]:
        count = jnp.maximum(jnp.sum(present), 1)
        features = view[:, :0] if "precomputed" in self.kinds else view
        origin = jnp.sum(features, axis=0) / count
        centred = zero_absent(features - origin[None, :], present)
        scale = jnp.sqrt(count / jnp.maximum(jnp.sum(squared_norms(centred)), 1e-20))
        own = ViewLandmarks(
            origin=origin, scale=scale, rows=centred * scale, present=present, moments=()
        )
        kernels = []
        for raw, diagonal in self._raw(own, view):
            means = row_means(raw, present)
            grand_mean = jnp.sum(means * present) / count
            if diagonal is None:
                mean_diagonal = jnp.sum(jnp.diagonal(raw) * present) / count
                scales = unit_scales(mean_diagonal, grand_mean, grand_mean, present)
            else:
                scales = unit_scales(diagonal, means, grand_mean, present)
            moments = KernelMoments(means=means, grand_mean=grand_mean, scales=scales)
            own["moments"] += (moments,)
            kernels.append(normalize_kernel(raw, means, scales, moments))
        return own, kernels

    def _raw(self, own: ViewLandmarks, view: Array) -> list[tuple[Array, Array | None]]:
        """Each kernel from these rows to the landmarks, with that of each row to itself."""
        if "precomputed" in self.kinds:
            return [(view, None)]
        rows = (view - own["origin"][None, :]) * own["scale"]
        products, norms = matmul(rows, own["rows"].T), squared_norms(rows)
        others = squared_norms(own["rows"])[None, :]
        return [
            (
                kernel_values(kind, parameter, products, norms[:, None], others),
                kernel_values(kind, parameter, norms, norms, norms),
            )
            for kind, parameter in self.specs
        ]
