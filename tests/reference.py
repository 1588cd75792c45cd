"""The papers' equations in plain float64 NumPy."""

import numpy as np
from scipy.spatial.distance import cdist


def view_weights(losses, p):
    """CDMKM Eq. 14."""
    losses = np.asarray(losses, float)
    return 1 / ((losses[:, None] / losses[None, :]) ** (1 / (p - 1))).sum(axis=1)


def means(view, labels, k):
    """CDMKM Eq. 7."""
    return np.stack([view[labels == cluster].mean(axis=0, dtype=float) for cluster in range(k)])


def assign(views, centroids, weights, p):
    """CDMKM Eq. 9."""
    parts = zip(views, centroids, weights, strict=True)
    return sum(w**p * cdist(view, centres, "sqeuclidean") for view, centres, w in parts).argmin(1)


def losses(views, centroids, labels):
    """CDMKM Eq. 10."""
    parts = zip(views, centroids, strict=True)
    return np.array([np.sum((np.asarray(v, float) - c[labels]) ** 2) for v, c in parts])


def kernel(view, kind, parameter):
    """A centred kernel with a unit diagonal."""
    rows = view - view.mean(axis=0, dtype=float)
    distances = cdist(rows, rows, "sqeuclidean")
    raw = {
        "linear": lambda: rows @ rows.T,
        "gaussian": lambda: np.exp(-distances / (2 * parameter**2 * distances.mean())),
        "polynomial": lambda: (1 + rows @ rows.T / np.mean(np.sum(rows**2, axis=1))) ** parameter,
    }[kind]()
    centring = np.eye(len(rows)) - 1 / len(rows)
    centred = centring @ raw @ centring
    return centred / np.sqrt(np.outer(np.diag(centred), np.diag(centred)))


def top_vectors(matrix, k):
    return np.linalg.eigh(matrix)[1][:, -k:]


def mkkm(kernels, k, damping=0.0, rounds=100):
    """Wang et al., Eq. 2, by alternation: the weights, H and the objective."""
    weights = np.full(len(kernels), 1 / len(kernels))
    for _ in range(rounds):
        indicator = top_vectors(np.tensordot(weights**2, kernels, 1), k)
        residual = (1 + damping) * np.eye(len(indicator)) - indicator @ indicator.T
        traces = np.array([np.sum(each * residual) for each in kernels])
        weights = (1 / traces) / np.sum(1 / traces)
    return weights, indicator, np.sum(weights**2 * traces)
