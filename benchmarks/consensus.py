"""Consensus on all 70,000 MNIST digits, with their halves as views, beside scikit-learn."""

import argparse
import threading
import time
from collections.abc import Callable

import numpy as np
import psutil
from common import race, report
from sklearn.cluster import KMeans

import mvc_jax as mvc


def added_memory(work: Callable[[], object]) -> int:
    """The most bytes by which the process grew during `work`, sampled every millisecond."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.001)
    return peak - before


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--memory", action="store_true", help="measure memory instead of time")
    arguments = options.parse_args()
    dataset = mvc.read("mnist")
    views = [np.float32(view) / 255 for view in dataset.views.values()]

    def ours() -> np.ndarray:
        return mvc.fit(mvc.Consensus(10), views).labels

    def quality(labels: np.ndarray) -> str:
        return "ACC {acc:.1%}, NMI {nmi:.1%}".format(**mvc.scores(dataset.labels, labels))

    if arguments.memory:
        print(f"{added_memory(ours) / 1e9:.2f} GB beyond the data, with JAX and compilation")
        return
    joined = np.hstack(views)
    contestants = {
        "Consensus": ours,
        "scikit-learn KMeans": lambda: KMeans(10, n_init=10, random_state=0).fit_predict(joined),
    }
    report(f"MNIST, {joined.shape}, k = 10", race(contestants, arguments.repeats), quality)


if __name__ == "__main__":
    main()
