import os

import jax
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")
if jax.default_backend() == "cpu":
    # The tests' arrays are tiny, so nearly all their time is compilation.
    jax.config.update("jax_disable_most_optimizations", True)


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: needs the benchmark files in MVC_DATA_DIR")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("MVC_DATA_DIR"):
        pytest.skip("MVC_DATA_DIR is not set")
