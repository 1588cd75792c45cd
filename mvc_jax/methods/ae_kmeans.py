"""Autoencoders, then multi-view k-means on their codes (Liu, Cao and Liang 2022, Eq. 6 and 16)."""

import functools
from typing import Any, ClassVar, Literal, NamedTuple, TypedDict

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from mvc_jax.core.drivers import run_on_host
from mvc_jax.core.method import Assignment, Fitted, Method, Progress, method, silent
from mvc_jax.core.parallel import jit_unless_cpu, side_by_side
from mvc_jax.core.settings import AboveOne, Count, Natural, NonNegative, Positive
from mvc_jax.core.trainer import Trainer, TrainState, epoch_batches
from mvc_jax.data.views import Views
from mvc_jax.methods.multiview_kmeans import KMeansParams, MultiViewKMeans, Seeding
from mvc_jax.nets.autoencoder import (
    Autoencoder,
    Params,
    convolutional_autoencoder,
    dense_autoencoder,
)
from mvc_jax.ops.distances import unit_rows


class AutoencoderParams(TypedDict):
    networks: tuple[Params, ...]
    clusters: KMeansParams


class PretrainState(NamedTuple):
    networks: tuple[TrainState, ...]
    key: PRNGKeyArray
    epoch: Array


def mean_squared_distance(left: Array, right: Array, present: Bool[Array, " rows"]) -> Array:
    """Summed over a sample's values and averaged over rows, of which absent ones count zero."""
    errors = jnp.square(left - right).reshape(len(left), -1)
    return jnp.sum(errors * present[:, None]) / len(left)


def reconstruction_loss(
    network: Autoencoder, params: Params, batch: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Eq. 6, for a batch of inputs and whether each is present."""
    inputs, present = batch
    outputs = network.decode(params, network.encode(params, inputs))
    loss = mean_squared_distance(outputs, inputs, present)
    return loss, loss


@jax.jit
def encode_views(
    networks: tuple[Autoencoder, ...], params: tuple[Params, ...], data: Views
) -> Views:
    """Each view's codes, a block of rows at a time."""

    def encode(block: Views) -> Views:
        parts = zip(networks, params, block.arrays, strict=True)
        # A GPU's default precision would make a row's label depend on the rows sent with it.
        with jax.default_matmul_precision("highest"):
            return block.with_arrays([network.encode(own, view) for network, own, view in parts])

    return data.map(encode, width=max(network.widest for network in networks))


@method
class AEMultiViewKMeans(Method):
    """An autoencoder for each view, then weighted multi-view k-means on the codes.

    Attributes:
        widths: The dense encoder's layers; the last is the code.
        image_code_width: The code of the convolutional encoder, which image views get.
        pretraining: Train one layer at a time, as the paper does, or all together. With an
            image view they always train together.
        pretrain_epochs: For each layer if layer-wise. None: the paper's 100, or 200 for images.
        n_batches: In an epoch, if `batch_size` is None. The paper has 100.
        learning_rate: Adam's.
        normalize: Whether codes are scaled to length one before they are clustered.
        p, damping, learn_weights, seeding, n_init: As in `MultiViewKMeans`.
    """

    widths: tuple[Count, ...] = (100, 50, 30)
    image_code_width: Count = 10
    pretraining: Literal["layerwise", "joint"] = "joint"
    pretrain_epochs: Natural | None = 30
    batch_size: Count | None = None
    n_batches: Count = 32
    learning_rate: Positive = 1e-3
    normalize: bool = True
    p: AboveOne = 16.0
    damping: NonNegative = 1.0
    learn_weights: bool = True
    seeding: Seeding = "k-means++"
    n_init: Count = 10

    takes_images: ClassVar[bool] = True
    paper_settings: ClassVar[dict[str, Any]] = MultiViewKMeans.paper_settings | {
        "pretraining": "layerwise",
        "pretrain_epochs": None,
        "n_batches": 100,
        "normalize": False,
    }

    def networks(self, data: Views) -> tuple[Autoencoder, ...]:
        return tuple(
            dense_autoencoder(view.shape[1], self.widths)
            if view.ndim == 2
            else convolutional_autoencoder(view.shape[1:], self.image_code_width)
            for view in data.arrays
        )

    @jax.jit
    def initial_networks(self, key: PRNGKeyArray, data: Views) -> tuple[Params, ...]:
        keys = jax.random.split(key, data.n_views)
        return tuple(each.init(key) for each, key in zip(self.networks(data), keys, strict=True))

    @property
    def trainer(self) -> Trainer:
        return Trainer(learning_rate=self.learning_rate)

    def batches(self, key: PRNGKeyArray, epoch: Array, n_rows: int) -> Array:
        size = self.batch_size or max(round(n_rows / self.n_batches), 1)
        return epoch_batches(key, epoch, n_rows, size)

    @staticmethod
    def stage_keys(key: PRNGKeyArray) -> PRNGKeyArray:
        """For pretraining, k-means and fine-tuning, so that methods can share the first stages."""
        return jax.random.split(key, 3)

    def kmeans(self) -> MultiViewKMeans:
        return MultiViewKMeans(
            self.k,
            p=self.p,
            damping=self.damping,
            learn_weights=self.learn_weights,
            seeding=self.seeding,
            n_init=self.n_init,
        )

    @jit_unless_cpu
    def pretrain_step(
        self, networks: tuple[Autoencoder, ...], state: PretrainState, data: Views
    ) -> tuple[PretrainState, Float[Array, " views"]]:
        """An epoch of reconstruction for each view."""
        batches = self.batches(state.key, state.epoch, data.n_rows)
        calls = [
            (Partial(reconstruction_loss, network), own, rows, batches)
            for network, own, rows in zip(networks, state.networks, data.by_view(), strict=True)
        ]
        trained, losses = zip(*side_by_side(self.trainer.epoch, calls), strict=True)
        return PretrainState(trained, state.key, state.epoch + 1), jnp.stack(losses)

    def pretrain(
        self, key: PRNGKeyArray, data: Views, progress: Progress = silent
    ) -> tuple[Params, ...]:
        """Each view's autoencoder, trained to reconstruct. `fit` takes it as `pretrained`."""
        networks, params = self.networks(data), self.initial_networks(key, data)
        # Alone, a convolution that has more outputs than inputs only learns to copy them.
        if self.pretraining == "joint" or any(network.convolutional for network in networks):
            return self._reconstruct(key, networks, params, data, "pretraining", progress)
        trained: tuple[Params, ...] = ((),) * data.n_views
        for depth in range(len(self.widths)):
            layers = tuple(Autoencoder(network.layers[depth : depth + 1]) for network in networks)
            own = tuple(each[depth : depth + 1] for each in params)
            stage = f"pretraining layer {depth + 1}"
            own = self._reconstruct(
                jax.random.fold_in(key, depth), layers, own, data, stage, progress
            )
            trained = tuple(outer + inner for outer, inner in zip(trained, own, strict=True))
            data = encode_views(layers, own, data)
        return trained

    def _reconstruct(
        self,
        key: PRNGKeyArray,
        networks: tuple[Autoencoder, ...],
        params: tuple[Params, ...],
        data: Views,
        stage: str,
        progress: Progress,
    ) -> tuple[Params, ...]:
        published = 200 if any(network.convolutional for network in networks) else 100
        n_epochs = published if self.pretrain_epochs is None else self.pretrain_epochs
        if n_epochs == 0:
            return params
        state = PretrainState(self.trainer.init_each(params), key, jnp.array(0))
        step = functools.partial(self.pretrain_step, networks)
        run = run_on_host(
            step, state, data, n_epochs, self.trainer.watcher(stage, n_epochs, progress)
        )
        return tuple(each.params for each in run.state.networks)

    @jax.jit
    def clustered_codes(self, codes: Views) -> Views:
        """The codes as the assignment sees them."""
        return (
            Views(tuple(map(unit_rows, codes.arrays)), codes.present) if self.normalize else codes
        )

    def fit(
        self,
        key: PRNGKeyArray,
        data: Views,
        progress: Progress = silent,
        *,
        pretrained: tuple[Params, ...] | None = None,
    ) -> Fitted:
        pretrain_key, start_key, _ = self.stage_keys(key)
        networks = pretrained or self.pretrain(pretrain_key, data, progress)
        codes = self.clustered_codes(encode_views(self.networks(data), networks, data))
        clusters = self.kmeans().fit(start_key, codes)
        return clusters._replace(
            params=AutoencoderParams(networks=networks, clusters=clusters.params)
        )

    @jax.jit
    def assign(self, params: AutoencoderParams, data: Views) -> Assignment:
        codes = encode_views(self.networks(data), params["networks"], data)
        return self.kmeans().assign(params["clusters"], self.clustered_codes(codes))
