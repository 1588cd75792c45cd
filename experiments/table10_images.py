"""The CDMKM paper's Table 10: MNIST and USPS with the convolutional networks. Best on a GPU."""

from common import Log, parser, table

import mvc_jax as mvc

METHODS = {"CDMKM.paper": mvc.CDMKM.paper(), "CDMKM": mvc.CDMKM()}

if __name__ == "__main__":
    options = parser(__doc__, ["mnist-usps-10k"], seeds=3).parse_args()
    runs = Log(options.out / "runs.jsonl").compare(METHODS, options.sets, options.seeds)
    print(runs[["method", "seed", "acc", "nmi", "seconds"]].round(1), table(runs), sep="\n")
