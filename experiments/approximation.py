"""ApproxMKKM from a fifth of the rows, beside its teacher on all of them."""

import pandas as pd
from common import Log, parser, table

import mvc_jax as mvc

if __name__ == "__main__":
    options = parser(__doc__, ["mnist-usps", "mnist-usps-10k"], seeds=10).parse_args()
    log, runs = Log(options.out / "runs.jsonl"), []
    for name in options.sets:
        fifth = mvc.read(name).n_samples // 5
        methods = {
            "teacher on all rows": mvc.ApproxMKKM().teacher,
            "network": mvc.ApproxMKKM(subset_size=fifth, extension="network"),
            "nystrom": mvc.ApproxMKKM(subset_size=fifth, extension="nystrom"),
        }
        runs.append(log.compare(methods, [name], options.seeds))
    print(table(pd.concat(runs)))
