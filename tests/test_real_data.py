"""The papers' methods on benchmark files. The experiments give the figures; these guard them."""

import pytest

import mvc_jax as mvc

pytestmark = [pytest.mark.real_data, pytest.mark.xdist_group("real")]


def accuracy(method, name):
    data = mvc.read(name)
    return mvc.scores(data.labels, mvc.fit(method, data).labels)["acc"]


@pytest.mark.parametrize("method", [mvc.CDMKM, mvc.MKKM, mvc.ApproxMKKM])
def test_the_six_column_view_of_mfeat6_does_not_take_over_a_default(method):
    assert accuracy(method(10), "mfeat6") > 0.88


def test_it_takes_over_mkkm_as_published():
    with pytest.warns(mvc.MvcWarning, match="took over"):
        assert accuracy(mvc.MKKM.paper(10), "mfeat6") < 0.7


def test_fine_tuning_as_published_improves_on_its_start():
    start = accuracy(mvc.CDMKM.paper(10, epochs=0), "mfeat")
    assert accuracy(mvc.CDMKM.paper(10, epochs=200), "mfeat") > start + 0.01
