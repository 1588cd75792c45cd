"""What CDMKM's fine-tuning gains over its own start, on each set of the suite."""

from common import Log, parser, table

import mvc_jax as mvc
from mvc_jax.io.datasets import SUITE

METHODS = {"start": mvc.CDMKM(epochs=0), "fine-tuned": mvc.CDMKM()}

if __name__ == "__main__":
    options = parser(__doc__, SUITE, seeds=3).parse_args()
    runs = Log(options.out / "runs.jsonl").compare(METHODS, options.sets, options.seeds)
    means = runs.pivot_table("acc", "set", "method", sort=False)
    gains = means["fine-tuned"] - means["start"]
    gains["mean"] = gains.mean()
    print(table(runs).assign(gain=gains.round(1)))
