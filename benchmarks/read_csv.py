"""Read a 10,000 x 2,000 CSV file with ids and a header, beside `pandas.read_csv`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import race, report

import mvc_jax as mvc

N_ROWS, N_COLUMNS = 10_000, 2_000


def main() -> None:
    values = np.random.default_rng(0).normal(size=(N_ROWS, N_COLUMNS)).round(5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        with path.open("w") as file:
            print("sample", *(f"gene{column}" for column in range(N_COLUMNS)), sep=",", file=file)
            for number, row in enumerate(values):
                print(f"s{number}", ",".join(map(str, row.tolist())), sep=",", file=file)
        timings = race(
            {
                "mvc_jax.read": lambda: mvc.read(path).views["table"],
                "pandas.read_csv": lambda: pd.read_csv(path, index_col=0),
            },
            repeats=7,  # single reads vary by a tenth
        )
        title = f"{N_ROWS:,} x {N_COLUMNS:,} CSV, {path.stat().st_size / 1e6:.0f} MB"
    report(title, timings, lambda read: f"largest error {abs(np.asarray(read) - values).max():.0e}")


if __name__ == "__main__":
    main()
