"""Exact MKKM from features (5,000 rows, six kernels), beside NumPy with SciPy's `eigsh`."""

import argparse

import numpy as np
from common import race, report
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans

import mvc_jax as mvc


def peer_kernels(views: list[np.ndarray]) -> np.ndarray:
    """A linear and two Gaussian kernels for each view, in float32 and in place."""
    kernels = np.empty((len(views), 3, len(views[0]), len(views[0])), np.float32)
    for view, (linear, narrow, wide) in zip(views, kernels, strict=True):
        rows = view - view.mean(axis=0)
        rows /= np.sqrt(np.mean(np.sum(rows**2, axis=1)))
        np.matmul(rows, rows.T, out=linear)
        quarter_norms = linear.diagonal() / 4
        np.multiply(linear, 0.5, out=wide)
        wide -= quarter_norms[:, None]
        wide -= quarter_norms
        np.exp(wide, out=wide)
        np.square(np.square(wide, out=narrow), out=narrow)  # half the bandwidth
        for kernel in (narrow, wide):
            offsets = kernel.mean(axis=1)
            offsets -= offsets.mean() / 2
            kernel -= offsets[:, None]
            kernel -= offsets
        for kernel in (linear, narrow, wide):
            scales = kernel.diagonal() ** -0.5
            kernel *= scales[:, None]
            kernel *= scales
    return kernels.reshape(-1, *kernels.shape[2:])


def peer(views: list[np.ndarray], k: int) -> tuple[np.ndarray, float]:
    kernels = peer_kernels(views)
    weights, start = np.full(len(kernels), 1 / len(kernels), np.float32), None
    for _ in range(50):
        combined = np.tensordot(weights**2, kernels, 1)
        _, indicator = eigsh(combined, k, which="LA", tol=1e-2, v0=start)
        start = indicator.sum(axis=1)
        captured = kernels.reshape(len(kernels), -1) @ (indicator @ indicator.T).ravel()
        losses = np.trace(kernels, axis1=1, axis2=2) - captured
        previous, weights = weights, (1 / losses) / np.sum(1 / losses)
        if np.abs(weights - previous).max() < 1e-4:
            break
    rows = indicator / np.linalg.norm(indicator, axis=1, keepdims=True)
    return KMeans(k, n_init=10, random_state=0).fit_predict(rows), float(weights**2 @ losses)


def compare(views: list[np.ndarray], truth: np.ndarray, k: int, repeats: int) -> None:
    def ours() -> tuple[np.ndarray, float]:
        result = mvc.fit(mvc.MKKM.paper(k, preprocess="none"), views)
        return result.labels, result.objective

    report(
        f"MKKM, {len(truth)} rows, six kernels, k = {k}",
        race({"mvc_jax": ours, "NumPy and eigsh": lambda: peer(views, k)}, repeats),
        lambda found: f"objective {found[1]:.2f}, NMI {mvc.scores(truth, found[0])['nmi']:.1%}",
    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--k", type=int, nargs="+", default=[10, 100])
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    dataset = mvc.read("mnist-usps")
    views = [np.float32(view) for view in dataset.views.values()]
    for k in arguments.k:
        compare(views, dataset.labels, k, arguments.repeats)


if __name__ == "__main__":
    main()
