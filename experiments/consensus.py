"""Consensus on the suite: its accuracy, and what missing views, noise and new rows cost it."""

import dataclasses
import functools
import warnings
from collections.abc import Callable

import jax
import numpy as np
import pandas as pd
from common import Log, Row, n_classes, parser, percent_scores, shuffled, table, take_rows
from consensus_peers import PEERS
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

import mvc_jax as mvc
from mvc_jax.io.datasets import SUITE


def with_missing_views(dataset: mvc.Dataset, seed: int) -> mvc.Dataset:
    """Half of the samples each lose one view, drawn at random."""
    random = np.random.default_rng([seed, 1])
    rows = random.permutation(dataset.n_samples)[: dataset.n_samples // 2]
    present = dataset.present.copy()
    present[rows, random.integers(len(dataset.views), size=len(rows))] = False
    return dataclasses.replace(dataset, present=present)


def with_noise_view(dataset: mvc.Dataset, seed: int) -> mvc.Dataset:
    noise = np.random.default_rng([seed, 2]).normal(size=(dataset.n_samples, 50))
    present = np.pad(dataset.present, ((0, 0), (0, 1)), constant_values=True)
    return dataclasses.replace(dataset, views=dataset.views | {"noise": noise}, present=present)


def fit(dataset: mvc.Dataset, seed: int) -> mvc.Result:
    return mvc.fit(mvc.Consensus(n_classes(dataset)), dataset, seed=seed)


def is_right(true: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each sample's cluster is the one matched to its class."""
    classes = np.unique(true, return_inverse=True)[1]
    _, matched = linear_sum_assignment(pd.crosstab(classes, labels), maximize=True)
    return matched[classes] == labels


def whole(dataset: mvc.Dataset, seed: int) -> Row:
    result = fit(dataset, seed)
    right = is_right(dataset.labels, result.labels)
    auc = np.nan if right.all() else roc_auc_score(right, result.confidence)
    last_fifth = slice(-(dataset.n_samples // 5), None)
    return percent_scores(dataset.labels, result.labels) | {
        "auc": auc,
        "acc of last fifth": 100 * right[last_fifth].mean(),
    }


def missing(dataset: mvc.Dataset, seed: int) -> Row:
    return percent_scores(dataset.labels, fit(with_missing_views(dataset, seed), seed).labels)


def noise(dataset: mvc.Dataset, seed: int) -> Row:
    result = fit(with_noise_view(dataset, seed), seed)
    *real, of_noise = result.view_weights
    least = {"weight": of_noise, "least": float(of_noise < min(real))}
    return percent_scores(dataset.labels, result.labels) | least


def predict(dataset: mvc.Dataset, seed: int) -> Row:
    """Fit without the last fifth of the rows, then label it."""
    old, new = np.split(np.arange(dataset.n_samples), [-(dataset.n_samples // 5)])
    result = fit(take_rows(dataset, old), seed)
    labels = np.concatenate([result.labels, mvc.predict(result.model, take_rows(dataset, new))])
    right = is_right(dataset.labels, labels)
    return percent_scores(dataset.labels, labels) | {"acc of last fifth": 100 * right[new].mean()}


def peer(name: str, masked: bool, dataset: mvc.Dataset, seed: int) -> Row:
    given = with_missing_views(dataset, seed) if masked else dataset
    return percent_scores(dataset.labels, PEERS[name](given, seed))


def peers(masked: bool, *names: str) -> dict[str, Callable[[mvc.Dataset, int], Row]]:
    return {name + ", missing" * masked: functools.partial(peer, name, masked) for name in names}


STUDIES = {
    "accuracy": {},
    "peers": peers(False, "recipe", "EEIMVC"),
    "missing": {"missing": missing},
    "missing-peers": {"missing": missing} | peers(True, "EEIMVC", "NEMO", "NEMO, z-scored"),
    "noise": {"noise": noise},
    "predict": {"predict": predict},
}


def main() -> None:
    options = parser(__doc__, SUITE, seeds=10)
    options.add_argument("study", choices=STUDIES)
    arguments = options.parse_args()
    warnings.simplefilter("ignore", mvc.MvcWarning)
    log, rows = Log(arguments.out / "consensus.jsonl"), []
    for name in arguments.sets:
        for label, run in ({"Consensus": whole} | STUDIES[arguments.study]).items():
            for seed in range(arguments.seeds):
                identity = {"set": name, "method": label, "seed": seed}
                rows.append(log.run(identity, functools.partial(run, shuffled(name, seed), seed)))
        jax.clear_caches()
    runs = pd.DataFrame(rows)
    print(table(runs).to_string(), end="\n\n")
    others = runs.columns.difference(["set", "method", "seed", "acc", "nmi", "purity"])
    details = runs.pivot_table(list(others), "set", "method", sort=False)
    details.loc["mean"] = details.mean()
    print(details.round(3).to_string())


if __name__ == "__main__":
    main()
