"""CDMKM as published, on mfeat: pretraining and 200 epochs, beside the same in PyTorch."""

import argparse
import functools

import jax
import numpy as np
import torch
import torch_cdmkm
from common import race, report

import mvc_jax as mvc


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--no-eager", action="store_true", help="on a GPU, CUDA graphs only")
    arguments = options.parse_args()
    dataset = mvc.read("mfeat")
    rows = np.random.default_rng(0).permutation(dataset.n_samples)
    views, truth = [view[rows] for view in dataset.views.values()], dataset.labels[rows]
    peer = functools.partial(torch_cdmkm.fit, views, 10, 200)

    contestants = {"mvc_jax": lambda: mvc.fit(mvc.CDMKM.paper(10, epochs=200), views).labels}
    if jax.default_backend() == "gpu":
        contestants["PyTorch, CUDA graphs"] = lambda: peer("cuda", graphs=True)
        if not arguments.no_eager:
            contestants["PyTorch, eager"] = lambda: peer("cuda")
    else:
        torch.set_num_threads(1)  # its best: these products are too small to share out
        contestants["PyTorch"] = lambda: peer("cpu")
    report(
        f"CDMKM.paper on mfeat, {jax.devices()[0].device_kind}",
        race(contestants, arguments.repeats),
        lambda labels: "ACC {acc:.1%}, NMI {nmi:.1%}".format(**mvc.scores(truth, labels)),
    )


if __name__ == "__main__":
    main()
