"""Centroid-guided deep multi-view k-means (Liu, Cao and Liang 2022, Algorithm 1)."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int, PRNGKeyArray

from mvc_jax.core.drivers import run_on_host
from mvc_jax.core.method import Fitted, Progress, method, silent
from mvc_jax.core.parallel import jit_unless_cpu, side_by_side
from mvc_jax.core.settings import Natural, NonNegative
from mvc_jax.core.trainer import Trainer, TrainState
from mvc_jax.data.views import Views
from mvc_jax.methods.ae_kmeans import (
    AEMultiViewKMeans,
    AutoencoderParams,
    corrupt,
    encode_views,
    mean_squared_distance,
)
from mvc_jax.methods.multiview_kmeans import (
    KMeansParams,
    centroids_of,
    losses_around,
    losses_for_weights,
    nearest_centroids,
)
from mvc_jax.nets.autoencoder import Autoencoder, Params
from mvc_jax.ops.distances import view_norms
from mvc_jax.ops.weights import (
    equal_log_weights,
    log_objective,
    log_view_weights,
    view_coefficients,
)


class Partition(NamedTuple):
    """The clustering half of the state."""

    labels: Int[Array, " rows"]
    centroids: tuple[Array, ...]  # of the codes, which guide training (Eq. 7)
    unit_centroids: tuple[Array, ...]  # of the normalised codes, which assign (Eq. 8)
    log_weights: Float[Array, " views"]


class CDMKMState(NamedTuple):
    networks: tuple[TrainState, ...]
    partition: Partition
    key: PRNGKeyArray
    epoch: Array


class CDMKMInfo(NamedTuple):
    log_objective: Float[Array, ""]
    view_weights: Float[Array, " views"]
    centroid_loss: Float[Array, " views"]
    reconstruction_loss: Float[Array, " views"]
    n_filled: Int[Array, ""]  # clusters that have a row


def guided_loss(
    network: Autoencoder,
    centroids: Float[Array, "clusters code"],
    reconstruction_weight: float,
    noise: float | None,
    params: Params,
    batch: tuple[Array, Array, Array],
    key: PRNGKeyArray,
) -> tuple[Array, tuple[Array, Array]]:
    """Eq. 5 for one view, on a batch of inputs, presence and labels; and its two terms."""
    inputs, present, labels = batch
    codes = network.encode(params, corrupt(key, inputs, noise))
    guidance = mean_squared_distance(codes, centroids[labels], present)
    reconstruction = mean_squared_distance(network.decode(params, codes), inputs, present)
    return guidance + reconstruction_weight * reconstruction, (guidance, reconstruction)


@method
class CDMKM(AEMultiViewKMeans):
    """Autoencoders fine-tuned towards the centroids of one partition that all views share.

    Attributes:
        epochs: Of fine-tuning.
        reconstruction_weight: The paper's lambda. None: its 1, or 0.01 for an image view.
        relative_losses: Whether a view's loss is taken as a share of its codes' scatter. If
            not, the view whose codes happen to be smallest gets the most weight.
    """

    epochs: Natural = 50
    reconstruction_weight: NonNegative | None = None
    relative_losses: bool = True

    paper_settings: ClassVar[dict[str, Any]] = AEMultiViewKMeans.paper_settings | {
        "normalize": True,
        "relative_losses": False,
    }

    @jax.jit
    def init(
        self,
        key: PRNGKeyArray,
        data: Views,
        pretrained: tuple[Params, ...] | None = None,
        labels: Int[Array, " rows"] | None = None,
    ) -> CDMKMState:
        """Start from `pretrain`'s networks (else random ones), and k-means or given labels."""
        pretrain_key, start_key, train_key = jax.random.split(key, 3)
        networks = self.networks(data)
        pretrained = pretrained or self.initial_networks(pretrain_key, data)
        codes = encode_views(networks, pretrained, data)
        units = self.clustered_codes(codes)
        if labels is None:
            unweighted = dataclasses.replace(self.kmeans(), learn_weights=False)
            labels = unweighted.solve(start_key, units).labels
        centroids = centroids_of(codes, labels, self.k), centroids_of(units, labels, self.k)
        partition = Partition(labels, *centroids, equal_log_weights(data.n_views))
        trained = self.trainer(networks[0]).init_each(pretrained)
        return CDMKMState(trained, partition, train_key, jnp.array(0))

    @jit_unless_cpu
    def step(self, state: CDMKMState, data: Views) -> tuple[CDMKMState, CDMKMInfo]:
        """One epoch: train each view's network (lines 2 to 4), then cluster again."""
        batches = self.batches(state.key, state.epoch, data.n_rows)
        networks, partition, calls = self.networks(data), state.partition, []
        for view, (network, rows) in enumerate(zip(networks, data.by_view(), strict=True)):
            weight = self.reconstruction_weight
            weight = (0.01 if network.convolutional else 1.0) if weight is None else weight
            loss = Partial(guided_loss, network, partition.centroids[view], weight, self.noise)
            own = state.networks[view]
            calls.append((self.trainer(network), loss, own, (*rows, partition.labels), batches))
        trained, losses = zip(*side_by_side(Trainer.epoch, calls), strict=True)
        params = tuple(each.params for each in trained)
        partition, info = self.recluster(partition, encode_views(networks, params, data), losses)
        return CDMKMState(trained, partition, state.key, state.epoch + 1), info

    @jax.jit
    def recluster(
        self, old: Partition, codes: Views, losses: tuple[tuple[Array, Array], ...]
    ) -> tuple[Partition, CDMKMInfo]:
        """Lines 6 to 9: both sets of centroids, then labels, then view weights."""
        units = self.clustered_codes(codes)
        centroids = centroids_of(codes, old.labels, self.k)
        unit_centroids = centroids_of(units, old.labels, self.k)
        coefficients = view_coefficients(old.log_weights, self.p)
        labels, _ = nearest_centroids(units, unit_centroids, coefficients)
        view_losses = self._view_losses(codes, centroids, labels)
        log_weights = (
            log_view_weights(view_losses, self.p) if self.learn_weights else old.log_weights
        )
        info = CDMKMInfo(
            log_objective(view_losses, log_weights, self.p),
            jnp.exp(log_weights),
            *jnp.array(losses).T,
            jnp.count_nonzero(jnp.bincount(labels, length=self.k)),
        )
        return Partition(labels, centroids, unit_centroids, log_weights), info

    def _view_losses(self, codes: Views, centroids: tuple[Array, ...], labels: Array) -> Array:
        scatters = jnp.sum(view_norms(codes.minus(codes.means()).arrays), axis=0)
        losses = losses_around(codes, centroids, labels)
        if self.relative_losses:
            return losses / jnp.maximum(scatters, 1e-30) + self.damping
        return losses_for_weights(losses, scatters, codes, self.damping)

    @jax.jit
    def finish(self, state: CDMKMState, data: Views) -> tuple[AutoencoderParams, Any, Array]:
        """The model of a state, its assignment of `data`, and the log of the objective there."""
        partition = state.partition
        clusters = KMeansParams(
            origins=tuple(jnp.zeros_like(centres[0]) for centres in partition.centroids),
            centroids=partition.unit_centroids,
            coefficients=view_coefficients(partition.log_weights, self.p),
        )
        networks = tuple(each.params for each in state.networks)
        codes = encode_views(self.networks(data), networks, data)
        assignment = self.kmeans().assign(clusters, self.clustered_codes(codes))
        losses = self._view_losses(codes, partition.centroids, assignment.labels)
        objective = log_objective(losses, partition.log_weights, self.p)
        return AutoencoderParams(networks=networks, clusters=clusters), assignment, objective

    def fit(
        self,
        key: PRNGKeyArray,
        data: Views,
        progress: Progress = silent,
        *,
        pretrained: tuple[Params, ...] | None = None,
    ) -> Fitted:
        pretrained = pretrained or self.pretrain(jax.random.split(key, 3)[0], data, progress)
        state = self.init(key, data, pretrained)
        watch_loss = self.trainer(self.networks(data)[0]).watcher(
            "fine-tuning", self.epochs, progress
        )

        def watch(epoch: int, info: CDMKMInfo) -> None:
            watch_loss(epoch, info)

        history: dict[str, Any] = {"loss": np.zeros(0), "view_weights": np.zeros((0, data.n_views))}
        if self.epochs:
            run = run_on_host(self.step, state, data, self.epochs, watch)
            state, history = run.state, run.history()._asdict()
            history["loss"] = np.exp(history.pop("log_objective").astype(np.float64))
        params, assignment, objective = self.finish(state, data)
        weights = np.exp(state.partition.log_weights)
        shares = params["clusters"]["coefficients"]
        return Fitted(params, assignment, weights, math.exp(objective), history, shares)
