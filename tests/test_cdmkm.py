import dataclasses

import jax
import numpy as np
import pandas as pd
import pytest
import reference
from synthetic import N_ROWS, groups, quick, same_partition

import mvc_jax as mvc
from mvc_jax.methods.ae_kmeans import encode_views
from mvc_jax.methods.cdmkm import Lesson, guided_loss
from mvc_jax.nets.autoencoder import convolutional_autoencoder, dense_autoencoder
from mvc_jax.nets.convolution import Downsample, Upsample

pytestmark = pytest.mark.xdist_group("cdmkm")

VIEWS, TRUTH = groups()
NOISY, _ = groups(noise=3)
KEY = jax.random.key(0)


def test_the_loss_is_equation_5():
    network = dense_autoencoder(8, (6, 4))
    outer, inner = params = jax.tree.map(lambda leaf: leaf + 0.1, network.init(KEY))
    centroids = np.random.default_rng(0).normal(size=(3, 4))

    def dense(layer, rows):
        return rows @ np.asarray(layer["kernel"], float) + np.asarray(layer["bias"], float)

    codes = dense(inner["encoder"], dense(outer["encoder"], VIEWS[0]).clip(0))
    outputs = dense(outer["decoder"], dense(inner["decoder"], codes).clip(0))
    expected = np.sum((codes - centroids[TRUTH]) ** 2) + 0.3 * np.sum((outputs - VIEWS[0]) ** 2)
    lesson = Lesson(VIEWS[0], np.ones(N_ROWS, bool), TRUTH, None)
    with jax.default_matmul_precision("highest"):
        loss, _ = guided_loss(network, centroids, 0.3, params, lesson)
    assert float(loss) == pytest.approx(expected / N_ROWS, rel=1e-5)


def test_a_step_follows_algorithm_1_whether_compiled_whole_or_not():
    method, data = quick("cdmkm", paper=True, p=2.0), mvc.Views.complete(NOISY)
    before, _ = method.step(method.init(KEY, data), data)
    after, info = method.step(before, data)

    params = tuple(each.params for each in after.networks)
    codes = [np.asarray(c, float) for c in encode_views(method.networks(data), params, data).arrays]
    units = [code / np.linalg.norm(code, axis=1, keepdims=True) for code in codes]
    old, weights = np.asarray(before.partition.labels), np.exp(before.partition.log_weights)
    centroids = [reference.means(code, old, 3) for code in codes]
    labels = reference.assign(units, [reference.means(unit, old, 3) for unit in units], weights, 2)
    losses = reference.losses(codes, centroids, labels)
    assert (labels != old).any()
    np.testing.assert_array_equal(after.partition.labels, labels)
    np.testing.assert_allclose(
        np.hstack(after.partition.centroids), np.hstack(centroids), atol=1e-4
    )
    np.testing.assert_allclose(info.view_weights, reference.view_weights(losses, 2), rtol=1e-4)

    _, compiled = jax.jit(mvc.CDMKM.step)(method, before, data)
    np.testing.assert_allclose(compiled.log_objective, info.log_objective, rtol=1e-3)


@pytest.mark.filterwarnings("ignore:View .* took over")
def test_fine_tuning_as_published_lowers_the_objective():
    loss = mvc.fit(quick("cdmkm", paper=True), NOISY).history["loss"]
    assert loss[-1] < 0.5 * loss[0]


def test_pretraining_can_be_shared():
    method, data = quick("cdmkm"), mvc.Views.complete(NOISY)
    pretrained = quick("ae-mv-kmeans").pretrain(method.stage_keys(KEY)[0], data)
    shared, alone = method.fit(KEY, data, pretrained=pretrained), method.fit(KEY, data)
    np.testing.assert_array_equal(shared.assignment.embedding, alone.assignment.embedding)


def test_table_3_architectures():
    def kernels(network):
        layers = jax.eval_shape(network.init, KEY)
        return [layer["encoder"]["kernel"].shape for layer in layers]

    (dense,) = mvc.CDMKM.paper(10).networks(mvc.Views.complete([np.zeros((1, 76))]))
    assert kernels(dense) == [(76, 100), (100, 50), (50, 30)]
    images = convolutional_autoencoder((28, 28), 10)
    assert kernels(images) == [(5, 5, 1, 32), (5, 5, 32, 64), (3, 3, 64, 128), (2048, 10)]


@pytest.mark.parametrize("size", [3, 5])
def test_convolutions_equal_those_of_xla(size):
    rng = np.random.default_rng(0)
    images, codes = rng.normal(size=(2, 7, 6, 3)), rng.normal(size=(2, 4, 3, 5))
    kernel = rng.normal(size=(size, size, 3, 5))

    def by_xla(images):
        edges, layout = [(size // 2, size // 2)] * 2, ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(images, kernel, (2, 2), edges, dimension_numbers=layout)

    def apply(module, inputs, n_outputs):
        params = {"params": {"kernel": kernel, "bias": np.ones(n_outputs)}}
        return jax.jit(module.apply)(params, inputs) - 1

    with jax.default_matmul_precision("highest"):
        down, transpose = jax.vjp(by_xla, images)
        up = transpose(codes.astype("float32"))[0]
        np.testing.assert_allclose(apply(Downsample(size, 5), images, 5), down, atol=1e-4)
        np.testing.assert_allclose(apply(Upsample(size, (7, 6, 3)), codes, 3), up, atol=1e-4)


def test_an_image_view_gets_convolutions_beside_a_table():
    views, truth = groups(widths=(7 * 6 * 2, 5))
    views[0] = views[0].reshape(-1, 7, 6, 2)
    method = quick("cdmkm", pretrain_epochs=5, epochs=2, n_restarts=0)
    result = mvc.fit(dataclasses.replace(method, learning_rate=2e-3), views)
    assert result.model.params["networks"][0][0]["encoder"]["kernel"].shape == (5, 5, 2, 32)
    assert same_partition(truth, result.labels)
    np.testing.assert_array_equal(mvc.fit(result.model.method, views).embedding, result.embedding)


@pytest.mark.parametrize(
    ("rate", "message"),
    [
        (1e20, r"not finite in epoch 1 of pretraining.*learning_rate"),
        (3.0, r"epoch \d+.*collapsed"),
    ],
)
def test_a_wild_learning_rate_is_an_error(rate, message):
    with pytest.raises(mvc.FitError, match=message):
        mvc.fit(quick("cdmkm", learning_rate=rate), VIEWS)


@pytest.mark.parametrize(
    "change",
    [
        {"p": 1.5},
        {"damping": 0},
        {"learning_rate": 1e-3},
        {"reconstruction_weight": 1},
        {"epochs": 3},
        {"pretrain_epochs": 3},
        {"n_neighbors": 0},
    ],
    ids=str,
)
def test_options_have_an_effect(change):
    usual, changed = (mvc.fit(quick("cdmkm", **own), NOISY) for own in ({}, change))
    assert not np.allclose(usual.embedding, changed.embedding, atol=1e-4)


def test_a_restart_undoes_a_bad_start_and_leaves_a_good_one():
    method, data = quick("cdmkm"), mvc.Views.complete(VIEWS)
    pretrained = method.pretrain(KEY, data)
    merged = np.where(TRUTH < 2, 0, 1 + np.arange(N_ROWS) % 2).astype("int32")
    mended = method.restart(method.init(KEY, data, pretrained, merged), data)
    assert same_partition(TRUTH, np.asarray(mended.partition.labels))
    for shift in range(3):
        good = ((TRUTH + shift) % 3).astype("int32")
        kept = method.restart(method.init(KEY, data, pretrained, good), data)
        np.testing.assert_array_equal(kept.partition.labels, good)


def test_fine_tuning_keeps_the_numbering_of_a_start():
    start = (TRUTH + 1) % 3
    damaged = np.where(np.arange(N_ROWS) % 10 == 0, TRUTH, start)
    np.testing.assert_array_equal(mvc.fit(quick("cdmkm"), VIEWS, start=damaged).labels, start)


def test_the_start_can_be_a_method():
    first = mvc.fit(mvc.MultiViewKMeans(3), VIEWS).labels
    result = mvc.fit(quick("cdmkm"), VIEWS, start=mvc.MultiViewKMeans())
    np.testing.assert_array_equal(result.labels, first)


def test_known_rows_are_held_and_name_the_clusters():
    names = np.array(["c", "a", "b"], object)[TRUTH]
    known = np.where(np.arange(N_ROWS) < 15, names, None)
    known[0] = names[TRUTH[0] != TRUTH][0]  # wrong on purpose
    result = mvc.fit(quick("cdmkm"), VIEWS, known=known)
    found = [result.classes[label] for label in result.labels]
    assert found == [known[0], *names[1:]]


def test_known_rows_choose_between_two_fair_partitions():
    rng = np.random.default_rng(0)
    strong, weak = rng.integers(2, size=(2, N_ROWS))
    views = [np.outer(side, rng.normal(size=width)) for side, width in ((strong, 8), (weak, 5))]
    views = [view + 0.1 * rng.normal(size=view.shape) for view in views]
    frames = [pd.DataFrame(view, index=[f"s{row}" for row in range(N_ROWS)]) for view in views]
    for wanted in (strong, weak):
        known = {f"s{row}": wanted[row] for row in range(24)}
        np.testing.assert_array_equal(
            mvc.fit(quick("cdmkm", 2), frames, known=known).labels, wanted
        )


@pytest.mark.parametrize(
    ("name", "guides", "message"),
    [
        ("mkkm", {"known": TRUTH}, "MKKM takes no known; CDMKM"),
        ("cdmkm", {"known": TRUTH[:5]}, "each of the 120 samples"),
        ("cdmkm", {"known": np.arange(N_ROWS)}, "from 1 to 3 classes, not 120"),
        ("cdmkm", {"known": {"nobody": 1}}, "no sample has the id 'nobody'"),
        ("cdmkm", {"start": TRUTH % 2}, "one of 3 clusters, but it has 2"),
    ],
)
def test_bad_guides(name, guides, message):
    with pytest.raises(mvc.InputError, match=message):
        mvc.fit(quick(name), VIEWS, **guides)
