"""Run `fit` and `predict` for the command line, show the outcome, and write it."""

import json
import platform
import time
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

import mvc_jax
from mvc_jax import api
from mvc_jax.cli import outputs, terminal
from mvc_jax.cli.cache import keep_compilations
from mvc_jax.core.method import Method
from mvc_jax.core.model import Model
from mvc_jax.data.dataset import Dataset
from mvc_jax.errors import InputError
from mvc_jax.evaluation.metrics import count_classes, label_codes, scores
from mvc_jax.io.atomic import replacing
from mvc_jax.io.contents import listing
from mvc_jax.io.labels import open_label_file
from mvc_jax.io.model_file import save
from mvc_jax.io.options import ReadOptions
from mvc_jax.methods import method_name, to_config


def with_class_count(method: Method, dataset: Dataset) -> Method:
    """The method with as many clusters as there are true classes, if those are known."""
    if dataset.labels is None or (n_classes := count_classes(dataset.labels)) < 2:
        return method
    terminal.say(f"  k = {n_classes}, the number of true classes (--k says otherwise).")
    return replace(method, n_clusters=n_classes)


def known_classes(options: ReadOptions, dataset: Dataset) -> np.ndarray:
    file = open_label_file(options)
    if file is None:
        raise InputError(f"--known {options.labels}: there is no such file.")
    known = file.for_samples(dataset)
    terminal.say(f"  {(label_codes(known) >= 0).sum():,} samples have a known class.")
    return known


def fit_and_write(
    method: Method, dataset: Dataset, options: dict[str, Any], folder: Path, record: dict[str, Any]
) -> None:
    """`options` are passed to `fit`, and `record` is added to the summary."""
    keep_compilations()
    start = time.perf_counter()
    with terminal.progress_bar() as progress:
        result = api.fit(method, dataset, progress=progress, **options)
    seconds = time.perf_counter() - start
    summary = _summary(result, dataset) | {
        **record,
        "device": jax.devices()[0].device_kind,
        "versions": _versions(),
        "seconds": round(seconds, 3),
    }

    folder.mkdir(parents=True, exist_ok=True)
    # All three are written before any is renamed, so a full disk cannot mix two results.
    with ExitStack() as stack:
        labels_path, model_path, summary_path = (
            stack.enter_context(replacing(folder / name)) for name in outputs.RESULT_FILES
        )
        outputs.write_labels(labels_path, result.ids, result.labels, result.confidence)
        save(result.model, model_path)
        summary_path.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    _show(summary)
    terminal.say(f"Wrote {listing(outputs.RESULT_FILES)} to {folder}")


def predict_and_write(model: Model, dataset: Dataset, path: Path, impute: bool) -> None:
    keep_compilations()
    assignment = api.assign(model, dataset, impute=impute)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        outputs.write_labels(temporary, dataset.ids, assignment.labels, assignment.confidence)
    _show_metrics(_metrics(dataset, assignment.labels))
    terminal.say(f"Wrote {dataset.n_samples:,} labels to {path}")


def _metrics(dataset: Dataset, labels: Any) -> dict[str, float] | None:
    known = dataset.labels is not None and count_classes(dataset.labels)
    return scores(np.asarray(dataset.labels), labels) if known else None


def _summary(result: api.Result, dataset: Dataset) -> dict[str, Any]:
    method = result.model.method
    return {
        "method": method_name(method),
        "n_samples": dataset.n_samples,
        "n_clusters": method.k,
        "k_choice": result.k_choice and result.k_choice._asdict(),
        "classes": {cluster: str(name) for cluster, name in result.classes.items()},
        "cluster_sizes": np.bincount(result.labels).tolist(),
        "views": [
            {
                "name": view.name,
                "n_features": view.n_features,
                "weight": float(weight),
                "preprocessing": view.steps,
                "n_absent": result.n_absent.get(view.name, 0),
            }
            for view, weight in zip(result.model.views, result.view_weights, strict=True)
        ],
        "metrics": _metrics(dataset, result.labels),
        "objective": float(result.objective),
        "config": to_config(method),
    }


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")}
    return {"mvc_jax": mvc_jax.__version__, "python": platform.python_version(), **libraries}


def _show(summary: dict[str, Any]) -> None:
    rows = [
        (
            view["name"],
            ", ".join(view["preprocessing"]),
            view["n_features"],
            f"{view['weight']:.3f}",
        )
        for view in summary["views"]
    ]
    terminal.table(("view", "preprocessing", "features", "weight"), rows, right=2)
    terminal.say(
        f"{summary['method']} found {summary['n_clusters']} clusters in {summary['seconds']:.1f} s "
        f"on {summary['device']}, of sizes {listing(summary['cluster_sizes'], 12)}"
    )
    if (choice := summary["k_choice"]) and (second := choice["runner_up"]):
        share = choice["scores"][second]
        terminal.say(
            f"k was chosen from the data; next best is {second}, at {share:.0%} of its score"
        )
    if classes := summary["classes"]:
        pairs = (f"{cluster} = {name}" for cluster, name in classes.items())
        terminal.say(f"Clusters of the known classes: {listing(pairs)}")
    _show_metrics(summary["metrics"])


def _show_metrics(metrics: dict[str, float] | None) -> None:
    if metrics is not None:
        names = {"acc": "ACC", "nmi": "NMI", "ari": "ARI", "purity": "purity"}
        terminal.say("   ".join(f"{names[key]} {metrics[key]:.1%}" for key in names), "bold")
