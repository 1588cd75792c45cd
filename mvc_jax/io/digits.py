"""The embedded data set: scikit-learn's 1,797 digits under three image descriptors."""

import numpy as np

from mvc_jax.io.contents import Contents


def digits() -> Contents:
    """Grey values, histograms of gradient directions, and ink profiles of 8 x 8 digits."""
    from sklearn.datasets import load_digits

    bundled = load_digits()
    images = bundled.images
    views = {"pixels": images, "gradients": _gradients(images), "profiles": _profiles(images)}
    flat = {name: view.reshape(len(images), -1).astype(np.float32) for name, view in views.items()}
    return Contents(flat, bundled.target)


def _gradients(images: np.ndarray, n_directions: int = 8) -> np.ndarray:
    """Edge strength by direction in nine overlapping 4 x 4 windows."""
    down, across = np.gradient(np.pad(images, ((0, 0), (1, 1), (1, 1))), axis=(1, 2))
    gradient = (across + 1j * down)[:, 1:-1, 1:-1, None]
    directions = np.exp(2j * np.pi * np.arange(n_directions) / n_directions)
    # Each pixel votes for the two nearest directions, in proportion to how near they are.
    steps_away = np.abs(np.angle(gradient / directions)) * n_directions / (2 * np.pi)
    votes = np.abs(gradient) * np.maximum(1 - steps_away, 0)
    windows = np.lib.stride_tricks.sliding_window_view(votes, (4, 4), axis=(1, 2))
    return windows[:, ::2, ::2].mean(axis=(-2, -1))


def _profiles(images: np.ndarray) -> np.ndarray:
    """The ink in each row and column, and the distance to the first ink from each side."""
    ink = images / images.max()
    sides = [np.rot90(ink, turns, axes=(1, 2)) for turns in range(4)]
    depths = [(1 - np.maximum.accumulate(side, axis=2)).sum(axis=2) for side in sides]
    return np.concatenate([ink.sum(axis=1), ink.sum(axis=2), *depths], axis=1)
