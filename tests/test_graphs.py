"""Graphs and spheres against float64 NumPy."""

import jax
import numpy as np
import pytest

from mvc_jax.ops import graphs, spheres

N_ROWS, N_LINKS = 60, 6
RANDOM = np.random.default_rng(0)
LABELS = np.arange(N_ROWS) % 3
ROWS = RANDOM.normal(size=(N_ROWS, 5)) + 1.5 * np.eye(5)[LABELS]
EVERYONE = np.ones(N_ROWS, bool)

neighbour_graph = jax.jit(graphs.neighbour_graph, static_argnums=1)


@pytest.fixture(scope="module")
def graph():
    return neighbour_graph(ROWS, N_LINKS, EVERYONE)


@pytest.fixture(scope="module")
def matrix(graph):
    directed = np.zeros((N_ROWS, N_ROWS))
    np.put_along_axis(directed, np.asarray(graph.neighbours), np.asarray(graph.weights), axis=1)
    return directed + directed.T


def test_links_go_to_the_nearest_and_weigh_their_lead(graph):
    products = ROWS @ ROWS.T - np.diag(np.full(N_ROWS, np.inf))
    nearest = np.argsort(-products, axis=1)[:, :N_LINKS]
    leads = np.take_along_axis(products, nearest, axis=1)
    leads -= leads[:, -1:]
    np.testing.assert_array_equal(graph.neighbours, nearest)
    weights = np.asarray(graph.weights)
    shares = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares, leads / leads.sum(axis=1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("n_present", [4, 40])
def test_absent_rows_have_no_links(n_present):
    present = np.arange(N_ROWS) < n_present
    degrees = np.sum(jax.jit(graphs.Graph.matrix)(neighbour_graph(ROWS, N_LINKS, present)), axis=1)
    np.testing.assert_array_equal(degrees > 0, present)


def test_equal_rows_share_their_weight_equally():
    weights = np.asarray(neighbour_graph(np.ones_like(ROWS), N_LINKS, EVERYONE).weights)
    assert weights.min() == weights.max() > 0


def test_the_normalized_matrix(graph, matrix):
    scale = matrix.sum(axis=1) ** -0.5
    found, _ = jax.jit(graphs.normalized)(graph)
    np.testing.assert_allclose(found, matrix * np.outer(scale, scale), atol=1e-6)


def test_cut_and_assortativity(graph, matrix):
    members = np.eye(3)[LABELS]
    blocks = members.T @ matrix @ members
    inside, volume = np.diag(blocks), blocks.sum(axis=0)
    cut = jax.jit(graphs.normalized_cut, static_argnums=2)
    for padding in (0.0, 0.5):
        expected = 1 - np.mean(inside / (volume + padding * volume.mean()))
        assert cut(graph, LABELS, 3, padding) == pytest.approx(expected, rel=1e-5)
    chance = np.sum((volume / volume.sum()) ** 2)
    expected = (inside.sum() / volume.sum() - chance) / (1 - chance)
    found = jax.jit(graphs.assortativity, static_argnums=2)(graph, LABELS, 3)
    assert found == pytest.approx(expected, rel=1e-5)


def test_propagation_mends_stray_labels():
    apart = neighbour_graph(ROWS + 20 * np.eye(5)[LABELS], N_LINKS, EVERYONE)
    stray = np.where(np.arange(N_ROWS) < 3, (LABELS + 1) % 3, LABELS)
    np.testing.assert_array_equal(graphs.propagate(apart, stray, 3, 5), LABELS)


def test_shared_links_are_in_standard_deviations(graph):
    shared = jax.jit(graphs.shared_links)

    def unrelated(share):
        rows = RANDOM.normal(size=ROWS.shape)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        return neighbour_graph(rows, N_LINKS, RANDOM.random(N_ROWS) < share)

    by_chance = [shared(unrelated(1), unrelated(0.7)) for _ in range(200)]
    assert abs(np.mean(by_chance)) < 0.3
    assert 0.6 < np.std(by_chance) < 1.3
    assert shared(graph, graph) > 20


def test_levelling_evens_the_first_axes_and_keeps_the_rest_in_proportion():
    variances = np.array([[100, 20, 1, 0.01, 0.001, 0]])
    factors = np.asarray(jax.jit(spheres.stretch)(variances, 3)["factors"])
    np.testing.assert_allclose(factors, (variances + 1) ** -0.5, rtol=1e-5)
    beyond_the_rank = np.asarray(jax.jit(spheres.stretch)(variances, 9)["factors"])
    np.testing.assert_allclose(beyond_the_rank, (variances + 0.001) ** -0.5, rtol=1e-5)


def test_lifting_keeps_rows_on_one_ray_apart():
    rows = np.asarray(jax.jit(spheres.lifted)(np.array([[-3.0], [1.0], [2.0]])))
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(
        rows[:, 0] / rows[:, 1] / (rows[1, 0] / rows[1, 1]), [-3, 1, 2], 1e-5
    )


def test_completion_is_ridge_regression():
    present = np.stack([np.arange(N_ROWS) >= 10, EVERYONE])
    views = np.stack([ROWS @ RANDOM.normal(size=(5, 5)), ROWS]) * present[:, :, None]
    gram = ROWS[10:].T @ ROWS[10:]
    slopes = np.linalg.solve(gram + np.trace(gram) / 5 * np.eye(5), ROWS.T @ views[0])
    views_filled = jax.jit(spheres.completed)(views, present, np.ones(2))
    expected = np.stack([np.vstack([ROWS[:10] @ slopes, views[0, 10:]]), ROWS])
    np.testing.assert_allclose(views_filled, expected, atol=1e-4)


def test_the_common_space_finds_what_views_share_not_what_is_strongest():
    views = RANDOM.normal(size=(2, 2000, 3)) * np.array([1, 1.5, 1.5])
    views[1, :, 0] = views[0, :, 0]
    common = jax.jit(spheres.common_space, static_argnums=2)(views, np.ones(2), 1)
    assert abs(np.corrcoef(common[:, 0], views[0, :, 0])[0, 1]) > 0.98
