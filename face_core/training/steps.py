"""Compiles a task's functions for a mesh of devices."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from PIL import Image

from face_core import allocator, images, sharding
from face_core.data.dataset import Batch
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState


class Steps:
    """Call these under `jax.set_mesh(mesh)`. The state is on every device, and batches are divided by rows."""

    def __init__(self, task: Task, mesh: Mesh, seed: int) -> None:
        self._task, self._mesh = task, mesh
        whole = NamedSharding(mesh, sharding.WHOLE)

        def keys() -> jax.Array:
            return jax.random.split(jax.random.key(seed))

        def train(state: TrainState, batch: DeviceBatch) -> tuple[TrainState, Metrics]:
            updated, metrics = task.train_step(state, batch, jax.random.fold_in(keys()[1], state.step))
            return updated.replace(step=state.step + 1), metrics

        def is_finite(state: TrainState) -> jax.Array:
            return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()

        self._frozen = jax.device_put(task.frozen, whole)
        self.init = jax.jit(lambda: task.init(keys()[0]), out_shardings=whole)
        self.is_finite = jax.jit(is_finite)
        self._train = jax.jit(train, donate_argnums=0, out_shardings=whole)
        self._compiled_train: jax.stages.Compiled | None = None
        self._measure = jax.jit(sharding.on_each_shard(task.measure, sharding.BY_ROWS))
        self._preview = jax.jit(task.preview)

    def train(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        """Takes one step. `state` is donated, and cannot be used afterwards. All batches must have one shape."""
        rows = sharding.shard_rows(batch, self._mesh) | self._frozen
        if self._compiled_train is None:
            # Initialising, compiling and stepping each need a gigabyte or so, which should not add up.
            jax.block_until_ready(state)
            allocator.release_freed_memory()
            self._compiled_train = self._train.lower(state, rows).compile()
            allocator.release_freed_memory()
        return self._compiled_train(state, rows)

    def evaluate(self, state: TrainState, batches: Iterable[tuple[Batch, int]]) -> dict[str, float]:
        totals: dict[str, np.ndarray] = {}
        for batch, real_rows in batches:
            for name, values in jax.device_get(self._measure(state, sharding.shard_rows(batch, self._mesh))).items():
                totals[name] = totals.get(name, 0) + values[:real_rows].sum(0, np.float64)
        return self._task.summarize(totals)

    def preview(self, state: TrainState, batch: Batch) -> Image.Image:
        columns = jax.device_get(self._preview(state, batch))
        return images.contact_sheet(dict(zip(self._task.preview_titles, columns, strict=True)))
