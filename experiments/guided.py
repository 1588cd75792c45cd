"""CDMKM started from Consensus, and CDMKM with known classes for some rows, scored on the rest."""

import functools

import numpy as np
import pandas as pd
from common import Log, Row, n_classes, parser, percent_scores, shuffled, table

import mvc_jax as mvc
from mvc_jax.io.datasets import SUITE
from mvc_jax.methods import to_config

SHARES = (0.0, 0.01, 0.05, 0.1)


def run(name: str, seed: int, share: float, start: bool) -> Row:
    dataset = shuffled(name, seed)
    rows = np.arange(dataset.n_samples)
    known = np.where(rows < np.ceil(share * len(rows)), dataset.labels, None) if share else None
    method = mvc.CDMKM(n_classes(dataset))
    result = mvc.fit(
        method, dataset, seed=seed, known=known, start=mvc.Consensus() if start else None
    )
    never_known = rows >= np.ceil(max(SHARES) * len(rows))
    return percent_scores(dataset.labels[never_known], result.labels[never_known])


if __name__ == "__main__":
    options = parser(__doc__, SUITE, seeds=1).parse_args()
    log, runs = Log(options.out / "guided.jsonl"), []
    variants = {f"{share:.0%} known": (share, False) for share in SHARES}
    for name in options.sets:
        for label, variant in (variants | {"from Consensus": (0.0, True)}).items():
            for seed in range(options.seeds):
                identity = {
                    "set": name,
                    "seed": seed,
                    "method": label,
                    "config": to_config(mvc.CDMKM()),
                }
                runs.append(log.run(identity, functools.partial(run, name, seed, *variant)))
    print(table(pd.DataFrame(runs)))
