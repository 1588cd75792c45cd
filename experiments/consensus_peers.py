"""The peers of Consensus, as functions from a data set to labels. Two of them need imml."""

import warnings
from collections.abc import Callable

import numpy as np
from common import n_classes
from sklearn.cluster import SpectralClustering
from sklearn.preprocessing import StandardScaler, normalize

import mvc_jax as mvc
from mvc_jax.data.rows import dense

Peer = Callable[[mvc.Dataset, int], np.ndarray]


def with_nan_rows(dataset: mvc.Dataset) -> list[np.ndarray]:
    return [
        np.where(present[:, None], dense(view), np.nan).astype(np.float64)
        for view, present in zip(dataset.views.values(), dataset.present.T, strict=True)
    ]


def unit_rows_joined(dataset: mvc.Dataset) -> np.ndarray:
    return np.hstack([normalize(view) for view in with_nan_rows(dataset)])


def recipe(dataset: mvc.Dataset, seed: int) -> np.ndarray:
    """scikit-learn's spectral clustering on the joined views, each with unit rows."""
    model = SpectralClustering(n_classes(dataset), affinity="nearest_neighbors", random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # the graph may not be connected
        return model.fit_predict(unit_rows_joined(dataset))


def from_imml(name: str, z_scored: bool) -> Peer:
    def cluster(dataset: mvc.Dataset, seed: int) -> np.ndarray:
        import imml.cluster  # only when a run is not in the log yet

        views = with_nan_rows(dataset)
        if z_scored:
            views = [StandardScaler().fit_transform(view) for view in views]
        model = getattr(imml.cluster, name)(n_clusters=n_classes(dataset), random_state=seed)
        return model.fit_predict(views)

    return cluster


PEERS: dict[str, Peer] = {
    "recipe": recipe,
    "EEIMVC": from_imml("EEIMVC", z_scored=True),
    "NEMO": from_imml("NEMO", z_scored=False),
    "NEMO, z-scored": from_imml("NEMO", z_scored=True),
}
