"""The ARI of Consensus on breast_tcga (k = 3), where 70 of 220 tumours lack the protein view."""

import functools
import os
import warnings
from pathlib import Path

import pandas as pd
from common import Log, Row, fit_and_score, parser, percent_scores
from consensus_peers import PEERS

import mvc_jax as mvc


def main() -> None:
    options = parser(__doc__, [], seeds=10)
    options.add_argument("--data", type=Path, default=os.environ.get("MVC_DATA_DIR", "."))
    arguments = options.parse_args()
    warnings.simplefilter("ignore", mvc.MvcWarning)
    folder = arguments.data / "breast_tcga"
    tables = [folder / f"{view}.csv" for view in ("mrna", "mirna", "protein")]
    dataset = mvc.read(*tables, labels=folder / "subtype.csv")

    def score(name: str, seed: int) -> Row:
        if name == "Consensus":
            return fit_and_score(mvc.Consensus(), dataset, seed)
        return percent_scores(dataset.labels, PEERS[name](dataset, seed))

    log = Log(arguments.out / "consensus_tcga.jsonl")
    runs = [
        log.run({"method": name, "seed": seed}, functools.partial(score, name, seed))
        for name in ("Consensus", "EEIMVC", "NEMO", "NEMO, z-scored")
        for seed in range(arguments.seeds)
    ]
    print((pd.DataFrame(runs).groupby("method")["ari"].agg(["mean", "min", "max"]) / 100).round(2))


if __name__ == "__main__":
    main()
