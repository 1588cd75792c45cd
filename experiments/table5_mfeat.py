"""The CDMKM paper's Table 5 (mfeat), for its own method and the two variants of it."""

from common import Log, parser, table

import mvc_jax as mvc

METHODS = {
    "MultiViewKMeans.paper": mvc.MultiViewKMeans.paper(),
    "AEMultiViewKMeans.paper": mvc.AEMultiViewKMeans.paper(),
    "CDMKM.paper, 200 epochs": mvc.CDMKM.paper(epochs=200),
    "CDMKM.paper, 200 epochs, one start": mvc.CDMKM.paper(epochs=200, n_init=1),
    "CDMKM": mvc.CDMKM(),
    "CDMKM, 200 epochs": mvc.CDMKM(epochs=200),
}

if __name__ == "__main__":
    options = parser(__doc__, ["mfeat"], seeds=10).parse_args()
    runs = Log(options.out / "runs.jsonl").compare(METHODS, options.sets, options.seeds)
    print(table(runs, rows="set", columns="method").T)
