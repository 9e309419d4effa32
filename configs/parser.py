"""Presets of the face parser, which turns an aligned photo into a mask.

demo     python -m fm_jax.main --config=configs/parser.py
         A small network from scratch on procedural faces, or on `data.dir`. About two minutes on two cores.
compact  python -m fm_jax.main --config=configs/parser.py:compact --config.data.dir=CelebAMask-HQ.zip
         The recipe of the shipped parser, from ImageNet weights. About 45 minutes on two cores.
paper    The same network, unfrozen, for 7,000 steps on an accelerator. The paper has no parser of its own.
tiny     For tests.
"""

from ml_collections import ConfigDict

from face_core.training.config import base_config, choose_preset


def paper() -> ConfigDict:
    config = base_config("parser_paper", kind="parser")
    config.update(batch_size=32, num_train_steps=7000, cpu_rows_at_once=8)
    config.update(pretrained="timm/resnet18.a1_in1k", backdrops="", balance=0.15, dice_weight=0.5)
    config.data.in_memory = True
    config.model = {"resolution": 256, "width": 64, "frozen": 0}
    config.optimizer = {
        "learning_rate": 0.025,
        "adam_share": 0.2,
        "trunk_share": 0.5,
        "schedule": "linear",
        "warmup_steps": 50,
    }
    return config


def compact() -> ConfigDict:
    config = paper()
    config.update(name="parser_compact", batch_size=16, num_train_steps=1800, checkpoint_every_steps=200)
    config.model.frozen = 2
    config.optimizer.update(learning_rate=0.04, warmup_steps=10)
    return config


def demo() -> ConfigDict:
    config = paper()
    config.update(name="parser_demo", pretrained="", batch_size=8, num_train_steps=800)
    config.data.procedural_faces = 2000
    config.model.update(resolution=128, width=16)
    config.optimizer.update(learning_rate=0.04, warmup_steps=10)
    return config


def tiny() -> ConfigDict:
    config = demo()
    config.update(name="parser_tiny", batch_size=4, num_train_steps=4, log_every_steps=1, checkpoint_every_steps=2)
    config.data.procedural_faces = 64
    config.model.update(resolution=64, width=4)
    config.optimizer.update(schedule="constant", warmup_steps=0)
    return config


def get_config(preset: str = "demo") -> ConfigDict:
    return choose_preset(preset, demo, paper, compact, tiny)
