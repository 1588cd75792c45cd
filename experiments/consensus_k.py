"""How often n_clusters="auto" is within 20% of the number of classes, beside two usual rules.

Both rules see the same range and the graph that the scikit-learn recipe uses. The eigengap rule
is also applied to the fused graph of Consensus.
"""

import functools
from unittest import mock

import jax
import numpy as np
import pandas as pd
from common import Log, Row, n_classes, parser, shuffled
from consensus_peers import unit_rows_joined
from scipy.linalg import eigh
from scipy.sparse.csgraph import laplacian
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

import mvc_jax as mvc
from mvc_jax.io.datasets import SUITE
from mvc_jax.methods import consensus


def largest_gap(values: np.ndarray) -> int:
    return 2 + int(np.argmax(np.abs(np.diff(values))[1:]))


def ours(dataset: mvc.Dataset, seed: int) -> Row:
    with mock.patch.object(consensus, "best_count", wraps=consensus.best_count) as scoring:
        choice = mvc.fit(mvc.Consensus(), dataset, seed=seed).k_choice
    fused = np.asarray(scoring.call_args.args[0].fused)
    return {"auto": choice.best, "eigengap, fused": largest_gap(fused), "most": max(choice.scores)}


def usual_rules(dataset: mvc.Dataset, most: int) -> Row:
    rows = unit_rows_joined(dataset).astype(np.float32)
    links = kneighbors_graph(rows, 10, include_self=True)
    matrix = laplacian(links + links.T, normed=True).toarray().astype(np.float32)
    values, vectors = eigh(matrix, subset_by_index=(0, most))
    distances = pairwise_distances(rows[:2000])
    np.fill_diagonal(distances, 0)

    def silhouette(k: int) -> float:
        labels = KMeans(k, random_state=0).fit_predict(normalize(vectors[:, :k]))
        return silhouette_score(distances, labels[:2000], metric="precomputed")

    tried = np.unique(np.geomspace(2, most, 50).round().astype(int)).tolist()
    return {"eigengap": largest_gap(values), "silhouette": max(tried, key=silhouette)}


def main() -> None:
    arguments = parser(__doc__, SUITE, seeds=3).parse_args()
    log, rows = Log(arguments.out / "consensus_k.jsonl"), []
    for name in arguments.sets:
        for seed in range(arguments.seeds):
            dataset = shuffled(name, seed)
            row = log.run({"set": name, "seed": seed}, functools.partial(ours, dataset, seed))
            row |= log.run({"set": name}, functools.partial(usual_rules, dataset, row["most"]))
            rows.append(row | {"classes": n_classes(dataset)})
        jax.clear_caches()
    runs = pd.DataFrame(rows).drop(columns=["seed", "most"]).set_index("set")
    print(runs.groupby("set", sort=False).agg(lambda ks: " ".join(map(str, ks.unique()))))
    close = (runs.div(runs["classes"], axis=0) - 1).abs() <= 0.2 + 1e-9
    print("\nSets within 20%, mean of the seeds:")
    print((close.drop(columns="classes").sum() / arguments.seeds).round(1).to_string())


if __name__ == "__main__":
    main()
