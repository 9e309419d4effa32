"""The painter's training, together with the mask repair's and a critic's, on the shared loop."""

import functools
from collections.abc import Callable

import einops
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.data import augment
from face_core.errors import InputError, check_choice
from face_core.nn import Maps, distances, feature_critic, pictures, precision
from face_core.nn.pretrained import vgg
from face_core.parts import FACE
from face_core.training import gradients, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree, means
from fm_jax.photo.painter import close_ups, lessons, model, repair, scenes
from fm_jax.photo.painter.api import Painter
from fm_jax.photo.painter.lessons import Lesson
from fm_jax.photo.painter.model import FIELDS, KIND, REPAIR
from fm_jax.photo.painter.scenes import Portrait, plane

Pairs = tuple[Portrait, Portrait, Array, PRNGKeyArray]  # Faces, their partners, which are swaps, and a key for each.
_RARE = "eyeglasses", "bangs", "bald"
_FEATURE_WEIGHT = 4  # Teeth, eyes and glasses are small, and they are what people look at.
_CLOSE_VIEW, _LEAST_VIEW = 3 / 8, 16  # What the critic sees of a close-up: a share of the side, and pixels.
_MARGIN_SHARE = 1 / 2  # The repair runs on a face's wider canvas, so it trains at any place in one.


def _repair_logits(net: repair.RepairNet, params: Tree, drafts: repair.Draft, keys: PRNGKeyArray) -> Maps:
    planes = jax.vmap(repair.planes)(drafts, jax.vmap(lambda key: jax.random.uniform(key, minval=8, maxval=24))(keys))
    side, margin = planes.shape[1], int(_MARGIN_SHARE * planes.shape[1])
    corners = jax.vmap(lambda key: jax.random.randint(key, (2,), 0, margin + 1))(keys)
    canvas = jnp.zeros((side + margin, side + margin, planes.shape[-1]))
    placed = jax.vmap(lambda x, corner: jax.lax.dynamic_update_slice(canvas, x, (*corner, 0)))(planes, corners)
    logits = net.bind({"params": params})(placed)
    return jax.vmap(lambda x, corner: jax.lax.dynamic_slice(x, (*corner, 0), (side, side, len(FACE))))(logits, corners)


def _window(maps: Maps, key: PRNGKeyArray, side: int) -> Array:
    """A view for the critic, most often of where the last channel is high."""
    place = jnp.divmod(jax.random.categorical(key, 2 * jnp.log(maps[..., -1].ravel() + 1e-6)), len(maps))
    corner = (jnp.stack(place) - side // 2).clip(0)
    return jax.lax.dynamic_slice(maps, (*corner, 0), (side, side, maps.shape[-1]))


def _window_or_all(maps: Maps, key: PRNGKeyArray, side: int) -> Array:
    choice_key, place_key = jax.random.split(key)
    reduced = einops.reduce(maps, "(y i) (x j) c -> y x c", "mean", y=side, x=side)
    return jnp.where(jax.random.bernoulli(choice_key), reduced, _window(maps, place_key, side))


def build_task(config: ConfigDict) -> Job:
    side, width, dtype = config.model.resolution, config.model.width, precision.compute_dtype(config.dtype)
    if side < 32 or side % 32 or width < 2:
        raise InputError(f"model.resolution must be a multiple of 32, and model.width 2 or more, not {side}, {width}.")
    check_choice("critic_stride", str(config.critic_stride), ("1", "2"))
    passes = accumulation_steps(config)
    if config.whole_every < 1 or config.batch_size % (config.whole_every * passes * jax.device_count()):
        raise InputError(f"whole_every must divide the rows of each pass, which {config.whole_every} does not.")
    blocks, first = vgg.load(config.vgg) if config.vgg else None, warm_start.load(config, Painter)
    data = load_data(config, FIELDS, side, paper_split="frankenmask").balanced(_RARE, config.balance)
    if not data.dataset.classes.is_face:
        raise InputError(f"The painter needs the 19 face classes, which {data.dataset.name} lacks.")
    (painter, repairer), critic = model.networks(width, dtype), feature_critic.FeatureCritic(3 * width)
    steps = data.steps(config)
    optimizer = gradients.muon(config.optimizer, steps)
    optimizers = {KIND: optimizer, REPAIR: optimizer}
    if blocks:
        optimizers[feature_critic.NAME] = gradients.critic_adam(config.optimizer, steps)
    learning = [name for name in optimizers if name != REPAIR or config.trains_repair]

    def init(key: PRNGKeyArray) -> TrainState:
        params = model.first_weights(width, key)
        if blocks:
            params[feature_critic.NAME] = critic.first_weights(key, blocks)
        return TrainState.create(warm_start.adopt(params, first), optimizers, (KIND, REPAIR))

    def pairs(batch: DeviceBatch, is_swap: Array, keys: PRNGKeyArray) -> Pairs:
        faces = Portrait(pictures.to_signed(batch["image"], side), augment.resize(batch["mask"], side))
        rows = lessons.partners(faces.labels)
        return faces, Portrait(faces.photo[rows], faces.labels[rows]), is_swap, keys

    def repair_loss(params: Tree, rows: Pairs) -> Array:
        faces, others, _, keys = rows
        draft_keys, repair_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        drafts = jax.vmap(lessons.draft, (0, 0, None, 0))(faces, others, jnp.array(False), draft_keys)
        logits = _repair_logits(repairer, params, drafts, repair_keys)
        true = einops.reduce(jax.nn.one_hot(faces.labels, len(FACE)), "b (y 2) (x 2) c -> b y x c", "mean")
        return optax.softmax_cross_entropy(logits, true).mean((1, 2))

    def drawn(params: Tree, lesson: Lesson, noise: Array) -> tuple[Lesson, Maps]:
        lesson = jax.lax.optimization_barrier(lesson)  # Or XLA makes it again inside each of its readers.
        return lesson, painter.bind({"params": params[KIND]})(lesson.scene, noise[..., None]).picture

    def paint(params: Tree, rows: Pairs) -> tuple[Lesson, Maps]:
        faces, others, is_swap, keys = rows
        draft_keys, lesson_keys, noise_keys = jax.vmap(lambda key: jax.random.split(key, 3), out_axes=1)(keys)
        drafts = jax.vmap(lessons.draft)(faces, others, is_swap, draft_keys)
        logits = repairer.bind({"params": jax.lax.stop_gradient(params[REPAIR])})(jax.vmap(repair.planes)(drafts))
        swaps = jax.vmap(lessons.swap)(faces, others, drafts, jax.vmap(repair.repaired)(drafts, logits), lesson_keys)
        restorations = jax.vmap(lessons.restoration)(faces, others, drafts, lesson_keys)
        lesson = jax.tree.map(lambda *both: jax.vmap(jnp.where)(is_swap, *both), swaps, restorations)
        return drawn(params, lesson, jax.vmap(scenes.strand_noise, (0, None))(noise_keys, side))

    def paint_close_up(params: Tree, rows: Pairs) -> tuple[Lesson, Maps]:
        faces, others, _, keys = rows
        return drawn(params, *jax.vmap(close_ups.lesson)(faces, others, keys))

    def painting_losses(paint: Callable, view: Callable, whole: Tree, rows: Pairs) -> Metrics:
        (params, frozen), (_, _, is_swap, keys) = whole, rows
        lesson, painted = paint(params, rows)
        is_small = plane(lesson.scene.labels, "glasses", "eyes", "mouth", "ears") & lesson.scene.hole
        weights = (lesson.scene.reach * jnp.where(is_small, _FEATURE_WEIGHT, 1))[..., None]
        errors = jnp.abs(painted - lesson.wanted)
        terms = {"pixel": distances.weighted_mean(errors, weights * lesson.certain[..., None])}
        if frozen:
            views = jax.vmap(view)(jnp.concatenate([painted, lesson.real, weights], -1), keys)
            made, real, weights = views[..., :3].astype(dtype), views[..., 3:6].astype(dtype), views[..., 6:]
            weights = jax.lax.stop_gradient(weights)
            terms |= critic.losses(params[feature_critic.NAME], frozen, made, real, weights)._asdict()
            terms["perceptual"] *= ~is_swap
        return terms

    wide_view = functools.partial(_window_or_all, side=side // config.critic_stride)
    close_view = functools.partial(_window, side=max(_LEAST_VIEW, int(side * _CLOSE_VIEW) // 16 * 16))

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        (flip_key, swap_key, row_key), count = jax.random.split(key, 3), len(batch["mask"])
        faces = augment.flip_half({name: batch[name] for name in FIELDS}, flip_key, FACE.mirrored())
        is_whole = jnp.arange(count) % config.whole_every == 0
        is_swap = jax.random.bernoulli(swap_key, config.swap_share, (count,)) & is_whole
        rows = pairs(faces, is_swap, jax.random.split(row_key, count))
        groups = jax.tree.map(lambda column: column.reshape(-1, config.whole_every, *column.shape[1:]), rows)
        kinds = [(paint, wide_view, jax.tree.map(lambda group: group[:, 0], groups))]
        if config.whole_every > 1:
            close_rows = jax.tree.map(lambda group: jax.lax.collapse(group[:, 1:], 0, 2), groups)
            kinds.append((paint_close_up, close_view, close_rows))

        def loss(params: Tree) -> tuple[Array, Metrics]:
            whole = params, batch.get("vgg")
            by_kind = [
                gradients.over_rows(functools.partial(painting_losses, paint, view), whole, chosen, passes)
                for paint, view, chosen in kinds
            ]
            terms = jax.tree.map(lambda *values: jnp.stack([x.mean() for x in values]).mean(), *by_kind)
            if REPAIR in learning:
                terms["repair"] = gradients.over_rows(repair_loss, params[REPAIR], rows, passes).mean()
            total = jnp.stack([config.losses.get(name, 1.0) * value for name, value in terms.items()]).sum()
            return total, terms | {"loss": total}

        gradient, metrics = jax.grad(loss, has_aux=True)(state.params)
        for name in learning:
            state, metrics[f"{name}_gradient_norm"] = state.descend(name, optimizers[name], gradient[name])
        return state.average(config.ema_decay), metrics

    def fixed_keys(batch: DeviceBatch) -> PRNGKeyArray:
        """A face gets the same lesson in any batch."""
        return jax.vmap(jax.random.key)(batch["mask"].sum((1, 2), jnp.uint32))

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        faces, _, is_swap, keys = pairs(batch, jnp.zeros(len(batch["mask"]), bool), fixed_keys(batch))
        mirrored = Portrait(faces.photo[:, :, ::-1], jax.vmap(augment.flip, (0, None))(faces.labels, FACE.mirrored()))
        lesson, painted = paint(state.ema, rows := (faces, mirrored, is_swap, keys))
        errors = {"l1": distances.l1(painted, lesson.real), "repair": repair_loss(state.ema[REPAIR], rows)}
        return errors | {"faces": jnp.ones(len(painted))}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        columns = []
        for is_swap in False, True:
            lesson, painted = paint(state.ema, pairs(batch, jnp.full(len(batch["mask"]), is_swap), fixed_keys(batch)))
            scene = lesson.scene
            given = jnp.where(scene.is_hinted[..., None], scene.hint, scene.photo * ~scene.hole[..., None])
            columns += [pictures.to_bytes(given), jnp.asarray(FACE.palette())[scene.labels], pictures.to_bytes(painted)]
        return [pictures.to_bytes(lesson.real), *columns]

    titles = "photo", "damaged", "mask", "restored", "other hair", "repaired mask", "painted"
    description, frozen = {"kind": KIND, "model": config.model.to_dict()}, {"vgg": blocks} if blocks else {}
    step = warm_start.with_warm_critics(train_step, first, optimizers.keys() - {KIND, REPAIR} if blocks else (), steps)
    return Job(Task(description, FIELDS, init, step, measure, means, preview, titles, frozen), data, steps)
