import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ml_collections import ConfigDict

from configs import fm, renderer
from face_core import InputError
from face_core.io import bundle
from face_core.runtime import sharding
from face_core.training import checkpoints, gradients
from face_core.training import workdir as workdirs
from face_core.training.config import accumulation_steps, load_data
from face_core.training.logs import RunLog
from face_core.training.steps import Steps
from face_core.training.task import TrainState
from tests import processes, samples, toy


def settings(**changes):
    config = toy.config()
    config.update(changes)
    return config


def steps_logged(workdir):
    return [line["step"] for line in samples.metrics(workdir)]


def test_a_relative_workdir_holds_everything(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path.joinpath("run").relative_to(tmp_path)
    state = toy.train(settings(), folder)
    assert "procedural" in capsys.readouterr().out.splitlines()[0]
    assert json.loads((folder / "config.json").read_text())["batch_size"] == 8
    assert list(folder.glob("tensorboard/events.*")) and (folder / "previews/0000004.png").exists()
    assert all(line["examples_per_sec"] > 0 for line in samples.metrics(folder))
    step, weights = checkpoints.read_weights(folder)
    assert step == 4 and state.extras["seen"] == 32
    np.testing.assert_array_equal(weights["maker"]["kernel"], state.ema["maker"]["kernel"])
    np.testing.assert_array_equal(weights["critic"]["kernel"], state.params["critic"]["kernel"])
    assert not np.array_equal(state.ema["maker"]["kernel"], state.params["maker"]["kernel"])


def test_evaluation_counts_each_test_face_once(tmp_path):
    toy.train(settings(), tmp_path)
    faces = len(load_data(settings(), toy.FIELDS, 16, "s2fgan").test_rows)
    assert faces % 8 and samples.metrics(tmp_path)[-1]["eval/faces"] == faces


def test_a_time_limit_ends_with_an_export_and_the_run_resumes(tmp_path):
    state = toy.train(settings(max_minutes=1e-9), tmp_path)
    exported = bundle.load(tmp_path / "export")
    assert state.step == exported.description["step"] == 1
    np.testing.assert_array_equal(exported.networks["maker"]["kernel"], np.float16(state.ema["maker"]["kernel"]))
    assert (
        toy.train(settings(max_minutes=60), tmp_path).step == bundle.load(tmp_path / "export").description["step"] == 4
    )


def test_a_finished_run_does_nothing_more(tmp_path):
    toy.train(settings(), tmp_path)
    assert toy.train(settings(), tmp_path).step == 4
    assert steps_logged(tmp_path) == [1, 2, 3, 4]


def test_steps_after_the_last_checkpoint_are_logged_once(tmp_path):
    toy.train(settings(), tmp_path)
    shutil.rmtree(tmp_path / "checkpoints/4")
    with (tmp_path / "metrics.jsonl").open("a") as lines:
        lines.write('{"step": 5, "lo')
    toy.train(settings(num_train_steps=5), tmp_path)
    assert steps_logged(tmp_path) == [1, 2, 3, 4, 5]


def test_a_nan_loss_stops_training_between_log_steps(tmp_path):
    config = settings(num_train_steps=20, log_every_steps=10)
    task = toy.make_task(config)

    def step(state, batch, key):
        updated, metrics = task.train_step(state, batch, key)
        return updated, {"loss": jnp.where(state.step == 4, jnp.nan, metrics["loss"])}

    with pytest.raises(InputError, match=r"step 5: loss is nan.*step 4"):
        toy.train(config, tmp_path, dataclasses.replace(task, train_step=step))
    assert checkpoints.read_weights(tmp_path)[0] == 4


def test_a_state_with_a_nan_is_never_saved(tmp_path):
    with pytest.raises(InputError, match=r"step 4: the weights.*step 2"):
        toy.train(settings(nan_at=3), tmp_path)
    assert checkpoints.read_weights(tmp_path)[0] == 2


def test_sigterm_saves_and_stops(tmp_path, monkeypatch):
    write = RunLog.write

    def write_and_signal(log, step, values):
        write(log, step, values)
        if step == 2:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(RunLog, "write", write_and_signal)
    with pytest.raises(SystemExit) as stop:
        toy.train(settings(num_train_steps=50, checkpoint_every_steps=100), tmp_path)
    assert stop.value.code == 143 and checkpoints.read_weights(tmp_path)[0] == 3
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_another_model_or_other_data_does_not_resume(tmp_path):
    toy.train(settings(), tmp_path)
    with pytest.raises(InputError, match=r"model\.width was 3 and is now 5"):
        toy.train(settings(width=5), tmp_path)
    with pytest.raises(InputError, match=r"data\.split_seed was 0 and is now 1"):
        toy.train(settings(data={"split_seed": 1}), tmp_path)
    assert toy.train(settings(num_train_steps=5), tmp_path).step == 5


def test_another_seed_does_not_resume(tmp_path):
    toy.train(settings(num_train_steps=2), tmp_path)
    recorded = (tmp_path / "config.json").read_text()
    with pytest.raises(InputError, match="seed was 0 and is now 1"):
        toy.train(settings(seed=1), tmp_path)
    assert (tmp_path / "config.json").read_text() == recorded


@pytest.mark.slow
def test_changed_settings_are_recorded_with_their_step(tmp_path, capsys):
    def changes_after(**changes):
        toy.train(settings(**changes), tmp_path)
        return [tuple(change.values()) for change in json.loads((tmp_path / "config.json").read_text())["changes"]]

    toy.train(settings(num_train_steps=2), tmp_path)
    first = [(2, "batch_size", 8, 4), (2, "num_train_steps", 2, 4)]
    assert changes_after(batch_size=4) == changes_after(batch_size=4) == first
    assert "batch_size from 8 to 4" in capsys.readouterr().out
    assert changes_after(batch_size=4, num_train_steps=6) == [*first, (4, "num_train_steps", 4, 6)]
    shutil.rmtree(tmp_path / "checkpoints/6")  # What was trained under the last change is lost.
    assert changes_after(batch_size=4, num_train_steps=5) == [*first, (4, "num_train_steps", 4, 5)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrong", "right"),
    [("config.learning_rate", "optimizer.learning_rate"), ("config.modle.width", "model.width"), ("seed", "seed")],
)
def test_the_command_names_the_nearest_field(tmp_path, wrong, right):
    options = "--config=configs/fm.py:tiny", "--noconfig.augment.flip", f"--{wrong}=1"
    result = samples.python("-m", "fm_jax.main", *options, cwd=tmp_path)
    assert result.returncode == 1 and result.stderr.endswith(f"Did you mean --config.{right}?\n"), result.stderr


def test_python_names_the_nearest_field():
    config = fm.get_config("tiny")
    with pytest.raises(AttributeError, match='Did you mean "learning_rate"'):
        config.optimizer.learningrate = 1.0
    with pytest.raises(KeyError, match='Did you mean "batch_size"'):
        config.update(batchsize=8)


def test_a_profile_holds_the_training_step(tmp_path):
    toy.train(settings(profile_steps=2), tmp_path)
    [trace] = tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb")
    assert b"jit_train" in trace.read_bytes()


@pytest.mark.slow
def test_a_second_start_finds_the_compiled_step(tmp_path):
    command = "-m", "fm_jax.main", "--config=configs/fm.py:tiny", f"--workdir={tmp_path}/run"
    variables = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    variables |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_LOG_COMPILES": "1", "XLA_FLAGS": processes.QUICK_COMPILES}
    for steps, is_found in (2, False), (4, True):
        line = [sys.executable, *command, f"--config.num_train_steps={steps}"]
        result = subprocess.run(line, cwd=samples.ROOT, env=variables, capture_output=True, text=True, check=True)
        assert ("cache hit for 'jit_train'" in result.stderr) == is_found


def test_a_busy_or_foreign_workdir_is_refused(tmp_path):
    with workdirs.claimed(tmp_path), pytest.raises(InputError, match="Another run"):
        toy.train(settings(), tmp_path)
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(InputError, match="not a workdir"):
        toy.train(settings(), tmp_path)
    assert (tmp_path / "config.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"platform": "tpu"}, "finds only a"),
        ({"accumulation_steps": 3}, "must be a multiple"),
        ({"batch_size": 0}, "batch_size must be 1 or more"),
        ({"sharding": "tensor"}, "data, fsdp"),
        ({"dtype": "half"}, "bfloat16"),
        ({"data": {"procedural_faces": 0}}, "needs real data"),
        ({"data": {"dir": "nowhere"}}, "nowhere does not exist"),
        ({"data": {"dir": ""}}, "data.dir is empty"),
        ({"data": {"split": "frankenmask"}}, "needs CelebAMask-HQ's ids"),
    ],
)
def test_wrong_settings_are_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        toy.train(settings(**changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_cpu_takes_large_batches_in_pieces(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert [accumulation_steps(settings(batch_size=size)) for size in (8, 16, 24, 64)] == [1, 1, 2, 4]
    assert accumulation_steps(settings(batch_size=64, accumulation_steps=1)) == 1
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert accumulation_steps(settings(batch_size=64)) == 1


def test_the_schedule_warms_up_and_falls():
    config = ConfigDict({"learning_rate": 2.0, "warmup_steps": 3, "schedule": "linear"})
    rates = jax.vmap(gradients.schedule(config, 10))(jnp.array([0, 3, 9]))
    np.testing.assert_allclose(rates, [0.5, 1.4, 0.2], rtol=1e-5)


def test_seans_rate_holds_for_50_epochs_and_falls_for_50():
    config = renderer.get_config("paper")
    rates = jax.vmap(gradients.schedule(config.optimizer, config.num_epochs))(jnp.array([0, 50, 75, 99]))
    np.testing.assert_allclose(rates, [1e-4, 1e-4, 5e-5, 2e-6], rtol=1e-4)


def test_checking_a_state_takes_no_copy_of_it():
    weights = np.random.default_rng(0).normal(size=(1024, 1024)).astype(np.float32)
    state = TrainState(np.int32(3), {"toy": weights}, {}, {}, {})
    with jax.set_mesh(mesh := sharding.make_mesh()):
        examine = Steps(toy.make_task(toy.config()), mesh, 0).examine.lower(state).compile()
        assert examine.memory_analysis().temp_size_in_bytes < weights.nbytes / 100
        assert jax.device_get(examine(state)) == (True, checkpoints.checksums(vars(state)))
        weights[700, 9] = np.inf
        assert not examine(state)[0]
