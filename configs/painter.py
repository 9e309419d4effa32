"""Presets of the painter, which draws the new pixels of a photo edit.

demo     python -m fm_jax.main --config=configs/painter.py
         A small network on procedural faces, or on `data.dir`. A few minutes on two cores, and no download.
compact  python -m fm_jax.main --config=configs/painter.py:compact --config.data.dir=celeba
         The recipe of the shipped weights: 256 px, with a critic on VGG16.
paper    Twice as wide and far longer, for an accelerator. The paper has no painter of its own.
tiny     For tests.

docs/painter.md has every field.
"""

from ml_collections import ConfigDict

from face_core.training.config import base_config, choose_preset


def paper() -> ConfigDict:
    config = base_config("painter_paper", kind="painter")
    config.update(batch_size=32, num_train_steps=15_000, cpu_rows_at_once=4, log_every_steps=500)
    config.update(vgg="timm/vgg16.tv_in1k", critic_stride=1, balance=0.2, swap_share=0.3, ema_decay=0.998)
    config.update(whole_every=2, trains_repair=True)
    config.data.in_memory = True
    config.model = {"resolution": 256, "width": 32}
    config.losses = {"pixel": 4.0, "perceptual": 4.0, "adversarial": 0.5}
    config.optimizer = {
        "learning_rate": 0.005,
        "adam_share": 0.2,
        "feature_critic_share": 0.1,
        "schedule": "linear",
        "warmup_steps": 100,
        "beta2": 0.99,
    }
    return config


def compact() -> ConfigDict:
    config = paper()
    config.update(name="painter_compact", batch_size=9, whole_every=3, cpu_rows_at_once=9, num_train_steps=2900)
    config.update(critic_stride=2, swap_share=0.2)
    config.update(ema_decay=0.98, log_every_steps=50, checkpoint_every_steps=100)
    config.model.width = 16
    config.losses.update(perceptual=3.0, adversarial=0.5)
    config.optimizer.update(learning_rate=0.008, feature_critic_share=0.09, schedule="late_linear", warmup_steps=20)
    return config


def demo() -> ConfigDict:
    config = compact()
    config.update(name="painter_demo", batch_size=8, cpu_rows_at_once=8, num_train_steps=500, log_every_steps=50)
    config.update(vgg="", whole_every=1, ema_decay=0.95)
    config.data.procedural_faces = 2000
    config.model.update(resolution=64, width=8)
    config.optimizer.update(learning_rate=0.02)
    return config


def tiny() -> ConfigDict:
    config = demo()
    config.update(name="painter_tiny", batch_size=4, num_train_steps=4, log_every_steps=1, checkpoint_every_steps=2)
    config.data.procedural_faces = 64
    config.model.update(resolution=32, width=2)
    config.optimizer.update(schedule="constant", warmup_steps=0)
    return config


def get_config(preset: str = "demo") -> ConfigDict:
    return choose_preset(preset, demo, paper, compact, tiny)
