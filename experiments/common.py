"""What the experiments share: shuffled data, a log of runs that resumes, and tables."""

import argparse
import dataclasses
import functools
import json
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import mvc_jax as mvc
from mvc_jax.core.method import Method
from mvc_jax.methods import to_config

Row = dict[str, Any]


def parser(description: str | None, sets: Sequence[str], seeds: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--sets", nargs="+", default=list(sets), help="named data sets")
    options.add_argument("--seeds", type=int, default=seeds, help="how many seeds")
    options.add_argument("--out", type=Path, default=Path("results"), help="where runs are logged")
    return options


def take_rows(dataset: mvc.Dataset, rows: np.ndarray) -> mvc.Dataset:
    return dataclasses.replace(
        dataset,
        views={name: view[rows] for name, view in dataset.views.items()},
        present=dataset.present[rows],
        ids=None if dataset.ids is None else dataset.ids[rows],
        labels=dataset.labels[rows],
    )


_read = functools.lru_cache(maxsize=1)(mvc.read)


def shuffled(name: str, seed: int) -> mvc.Dataset:
    """A named set in random row order, as most files are sorted by class."""
    dataset = _read(name)
    order = np.random.default_rng(seed).permutation(dataset.n_samples)
    # The columns of a square view are the samples too, and must move with the rows.
    views = {
        name: view[:, order] if view.shape == (len(order), len(order)) else view
        for name, view in dataset.views.items()
    }
    return take_rows(dataclasses.replace(dataset, views=views), order)


def n_classes(dataset: mvc.Dataset) -> int:
    return len(np.unique(dataset.labels))


def percent_scores(true: np.ndarray, labels: np.ndarray) -> Row:
    return {name: 100 * value for name, value in mvc.scores(true, labels).items()}


def fit_and_score(method: Method, dataset: mvc.Dataset, seed: int) -> Row:
    """Fit with k set to the number of classes; the labels themselves only score."""
    method = dataclasses.replace(method, n_clusters=n_classes(dataset))
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=mvc.MvcWarning):
        result = mvc.fit(method, dataset, seed=seed)
    seconds = time.perf_counter() - start
    return percent_scores(dataset.labels, result.labels) | {"seconds": seconds}


class Log:
    """One JSON line for each run. A run that is already logged is not repeated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = path.read_text().splitlines() if path.exists() else []
        self.done = {entry["run"]: entry["outcome"] for entry in map(json.loads, lines)}

    def run(self, identity: Row, compute: Callable[[], Row]) -> Row:
        """`identity` with the outcome of `compute`, which it must determine."""
        name = json.dumps(identity, sort_keys=True)
        if name not in self.done:
            self.done[name] = compute()
            with self.path.open("a") as file:
                print(json.dumps({"run": name, "outcome": self.done[name]}), file=file)
        return identity | self.done[name]

    def compare(self, methods: dict[str, Method], sets: Iterable[str], seeds: int) -> pd.DataFrame:
        """Every method on every set with every seed."""
        rows = []
        for name in sets:
            for label, method in methods.items():
                for seed in range(seeds):
                    identity = {"set": name, "seed": seed, "config": to_config(method)}
                    run = functools.partial(_score_named, method, name, seed)
                    rows.append(self.run(identity, run) | {"method": label})
            jax.clear_caches()  # thousands of live programs exhaust a process's memory maps
        return pd.DataFrame(rows)


def _score_named(method: Method, name: str, seed: int) -> Row:
    return fit_and_score(method, shuffled(name, seed), seed)


def table(runs: pd.DataFrame, rows: str = "set", columns: str = "method") -> pd.DataFrame:
    """Mean ACC/NMI of each cell, with the mean of the rows below."""
    cells = []
    for metric in ("acc", "nmi"):
        means = runs.pivot_table(metric, rows, columns, sort=False)
        if len(means) > 1:
            means.loc["mean"] = means.mean()
        cells.append(means.map("{:.1f}".format))
    return cells[0] + "/" + cells[1]
