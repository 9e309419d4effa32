"""Presets of the face detector, which finds and frames the faces of a photo or a drawing.

demo     python -m fm_jax.main --config=configs/detector.py
         A small network from scratch on procedural faces, or on `data.dir`. A few minutes on two cores.
compact  python -m fm_jax.main --config=configs/detector.py:compact --config.data.dir=celeba
         The recipe of the shipped detector, from ImageNet weights. About an hour on two cores.
paper    The same, on twelve times the scenes, for an accelerator. The papers have no detector of their own.
tiny     For tests.
"""

from ml_collections import ConfigDict

from face_core.training.config import base_config, choose_preset


def compact() -> ConfigDict:
    config = base_config("detector_compact", kind="detector")
    config.update(batch_size=8, num_train_steps=2000, cpu_rows_at_once=8)
    config.update(pretrained="timm/resnet18.a1_in1k", backdrops="", scene_size=256)
    config.data.in_memory = True
    config.model = {"width": 64}
    config.optimizer = {
        "learning_rate": 0.02,
        "adam_share": 0.15,
        "trunk_share": 0.5,
        "schedule": "linear",
        "warmup_steps": 50,
    }
    return config


def paper() -> ConfigDict:
    config = compact()
    config.update(name="detector_paper", batch_size=32, num_train_steps=6000)
    return config


def demo() -> ConfigDict:
    config = compact()
    config.update(name="detector_demo", pretrained="", num_train_steps=800, scene_size=128)
    config.data.procedural_faces = 2000
    config.model.width = 16
    return config


def tiny() -> ConfigDict:
    config = demo()
    config.update(name="detector_tiny", batch_size=4, num_train_steps=4, log_every_steps=1, checkpoint_every_steps=2)
    config.update(scene_size=32)
    config.data.procedural_faces = 64
    config.model.width = 4
    config.optimizer.update(schedule="constant", warmup_steps=0)
    return config


def get_config(preset: str = "demo") -> ConfigDict:
    return choose_preset(preset, demo, paper, compact, tiny)
