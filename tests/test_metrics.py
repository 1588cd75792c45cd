"""Scores against values worked out by hand."""

import numpy as np
import pytest

from mvc_jax.errors import InputError
from mvc_jax.evaluation.metrics import count_classes, scores


def test_names_of_clusters_and_types_of_labels_do_not_matter():
    result = scores(["b", "b", "a", 3], np.array([[2], [2], [0], [1]]))
    assert result == pytest.approx({"acc": 1, "nmi": 1, "ari": 1, "purity": 1})


def test_splitting_each_class_keeps_purity_but_not_accuracy():
    # Entropies are 1 and 2 bits, and the mutual information 1 bit. Of 28 pairs, 12 share a class
    # and 4 a cluster, so ARI = (4 - 48/28) / (8 - 48/28).
    result = scores([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 2, 2, 3, 3])
    assert result == pytest.approx({"acc": 1 / 2, "nmi": 2 / 3, "ari": 4 / 11, "purity": 1})


def test_accuracy_uses_the_best_matching_not_the_greedy_one():
    assert scores([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0])["acc"] == pytest.approx(4 / 7)


def test_samples_without_a_label_are_left_out():
    labels = ["a", None, "b", np.nan]
    assert scores(labels, [0, 0, 1, 0])["acc"] == 1
    assert count_classes(labels) == 2


@pytest.mark.parametrize(
    ("true", "message"),
    [([0, 1, 1], "3 true labels"), ([None] * 2, "No sample"), (np.eye(2), "shape")],
)
def test_labels_that_cannot_score_are_refused(true, message):
    with pytest.raises(InputError, match=message):
        scores(true, [0, 1])
