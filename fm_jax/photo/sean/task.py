"""SEAN's training: it redraws photos from their masks and their own styles, against a discriminator."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.data import augment
from face_core.nn import distances, pictures, precision
from face_core.nn.pretrained import vgg
from face_core.training import gradients, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree, means
from fm_jax.photo.sean import discriminator, fast, spectral
from fm_jax.photo.sean.api import Renderer
from fm_jax.photo.sean.discriminator import PatchDiscriminator
from fm_jax.photo.sean.layers import STATISTICS, Styles
from fm_jax.photo.sean.model import KIND, SeanNet, draw_noise, has_style, one_hot

FIELDS = "image", "mask"
_MEAN_STYLE_MEMORY = 100  # About how many of the latest faces with a part make up its mean style.
_TITLES = "photo", "mask", "rebuilt", "restyled", "mean style"


def _optimizer(config: ConfigDict, steps: int, speed: float) -> optax.GradientTransformation:
    rate = optax.scale_by_learning_rate(gradients.schedule(config, steps))
    return optax.chain(gradients.scale_by_adam(config.beta1, config.beta2), rate, optax.scale(speed))


def _mean_styles(before: Array, styles: Styles) -> Array:
    count = has_style(styles).sum(0)
    memory = _MEAN_STYLE_MEMORY * has_style(before)
    return (memory * before + styles.sum(0)) / jnp.maximum(1, memory + count)


def build_task(config: ConfigDict) -> Job:
    blocks = vgg.load(config.vgg) if config.vgg and config.losses.perceptual else None
    stored = warm_start.load(config, Renderer)
    data = load_data(config, FIELDS, config.model.resolution, paper_split="frankenmask")
    classes, steps = data.dataset.classes, data.steps(config)
    dtype, passes = precision.compute_dtype(config.dtype), accumulation_steps(config)
    network, patches = SeanNet(len(classes), dtype=dtype, **config.model), PatchDiscriminator(config.critic_width)
    speeds = {KIND: 1, "critic": config.optimizer.critic_speed}
    optimizers = {name: _optimizer(config.optimizer, steps, speed) for name, speed in speeds.items()}

    def discriminate(params: Tree, labels: Array, photos: Array) -> discriminator.Features:
        return patches.apply({"params": params}, one_hot(labels, 1, len(classes), dtype), photos)  # type: ignore[return-value]

    def read(batch: DeviceBatch) -> tuple[Array, Array]:
        return pictures.to_signed(batch["image"], network.resolution), augment.resize(batch["mask"], network.resolution)

    def init(key: PRNGKeyArray) -> TrainState:
        """`ema` holds what inference needs: the normalised weights, the batch statistics and the mean styles."""
        keys = jax.random.split(key, 3)
        first, blank = network.first_weights(keys[0]), jnp.zeros((1, 8, 8, 3))
        critic_params = patches.init(keys[1], jnp.zeros((1, 8, 8, len(classes))), blank)["params"]
        started = warm_start.adopt({KIND: first, "critic": critic_params}, stored)
        params = started | {KIND: started[KIND]["params"]}
        vectors = {name: spectral.first_vectors(tree, keys[2]) for name, tree in params.items()}
        return TrainState.create(params, optimizers, extras=vectors).replace(ema={KIND: started[KIND]})

    def train_discriminator(state: TrainState, rows: tuple[Array, Array, Array]) -> tuple[TrainState, Metrics]:
        def loss(params: Tree, rows: tuple[Array, Array, Array]) -> tuple[Array, Metrics]:
            params, _ = spectral.normalise(params, state.extras["critic"])
            value = discriminator.hinge(*(discriminate(params, rows[0], photos) for photos in rows[1:])).mean()
            return value, {"critic_loss": value}

        gradient, metrics = gradients.mean_gradient(loss, state.params["critic"], rows, passes)
        updated, metrics["critic_gradient_norm"] = state.descend("critic", optimizers["critic"], gradient)
        return updated, metrics

    def picture_losses(whole: Tree, rows: tuple[Array, Array, Array]) -> Metrics:
        (params, frozen), (labels, photos, made) = whole, rows
        real, fake = discriminate(params, labels, photos), discriminate(params, labels, made)
        terms = {
            "adversarial": discriminator.adversarial(fake),
            "feature_matching": discriminator.feature_matching(real, fake),
            "pixel": distances.l1(made, photos),
        }
        if frozen:
            terms["perceptual"] = distances.perceptual(frozen, made.astype(dtype), photos.astype(dtype))
        return terms

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        (flip_key, noise_key), kept = jax.random.split(key), state.ema[KIND]
        # Classes without names may hold lefts and rights that a flip would confuse.
        photos, labels = read(batch if classes.is_numbered else augment.flip_half(batch, flip_key, classes.mirrored()))

        def loss(params: Tree) -> tuple[Array, tuple[TrainState, Metrics]]:
            # Batch norm spans the whole batch, so the generator takes it in one piece.
            params, vectors = spectral.normalise(params, state.extras[KIND])
            variables, noise = kept | {"params": params}, draw_noise(noise_key, labels.shape)
            (made, styles), seen = fast.bind(network, variables)(photos, labels, noise, train=True, mutable=STATISTICS)
            updated, metrics = train_discriminator(state, (labels, photos, jax.lax.stop_gradient(made)))
            normalised, critic_vectors = spectral.normalise(updated.params["critic"], state.extras["critic"])
            terms = gradients.over_rows(picture_losses, (normalised, batch.get("vgg")), (labels, photos, made), passes)
            terms = jax.tree.map(jnp.mean, terms)
            total = jnp.stack([config.losses[name] * value for name, value in terms.items()]).sum()
            decay = jnp.minimum(config.ema_decay, state.step / (state.step + 9))
            latest = {
                "params": optax.incremental_update(params, kept["params"], 1 - decay),
                "styles": {"mean": _mean_styles(kept["styles"]["mean"], styles)},
            }
            updated = updated.replace(ema={KIND: {**latest, **seen}}, extras={KIND: vectors, "critic": critic_vectors})
            return total, (updated, metrics | terms | {"loss": total})

        gradient, (updated, metrics) = jax.grad(loss, has_aux=True)(state.params[KIND])
        updated, norm = updated.descend(KIND, optimizers[KIND], gradient)
        return updated, metrics | {"gradient_norm": norm}

    def draw(state: TrainState, labels: Array, styles: Styles) -> Array:
        kept, one = state.ema[KIND], draw_noise(jax.random.key(0), (1, *labels.shape[1:]))
        styles = jnp.where(has_style(styles), styles, kept["styles"]["mean"])
        return fast.bind(network, kept).draw(labels, styles, one)

    def encode(state: TrainState, photos: Array, labels: Array) -> Styles:
        return fast.bind(network, state.ema[KIND]).encode(photos, labels)

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        photos, labels = read(batch)
        error = distances.l2(draw(state, labels, encode(state, photos, labels)), photos)
        return {"psnr": 10 * jnp.log10(4 / error), "faces": jnp.ones(len(labels))}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        photos, labels = read(batch)
        styles = encode(state, photos, labels)
        styles = jnp.concatenate([styles, jnp.roll(styles, -1, 0), jnp.zeros_like(styles)])
        made = jnp.split(pictures.to_bytes(draw(state, jnp.tile(labels, (3, 1, 1)), styles)), 3)
        return [pictures.to_bytes(photos), jnp.asarray(classes.palette())[labels], *made]

    description = {"kind": KIND, "model": network.sizes(), "critic_width": config.critic_width}
    frozen = {"vgg": blocks} if blocks else {}
    step = warm_start.with_warm_critics(train_step, stored, ["critic"], steps)
    return Job(Task(description, FIELDS, init, step, measure, means, preview, _TITLES, frozen), data, steps)
