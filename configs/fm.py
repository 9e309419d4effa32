"""FrankenMask's presets.

demo     python -m fm_jax.main --config=configs/fm.py
         A small model on procedural faces, or on `data.dir`. A few minutes on two cores.
paper    python -m fm_jax.main --config=configs/fm.py:paper --config.data.dir=CelebAMask-HQ.zip
         The paper's network and recipe: 169 M parameters, 50 epochs. The paper reports a mask L1 of 0.0034.
small    python -m fm_jax.main --config=configs/fm.py:small --config.data.dir=CelebAMask-HQ.zip
         The shipped `frankenmask`: the paper's transformer between convolutions, with 3.6 M parameters. It also trains
         on swaps and blends. About an hour on two cores.
compact  python -m fm_jax.main --config=configs/fm.py:compact --config.data.dir=CelebAMask-HQ.zip
         The shipped `compact`: a network of its own, with 1.9 M parameters. About an hour on two cores.
tiny     For tests.

docs/training.md has every field, and each preset's cost and measured result.
"""

from ml_collections import ConfigDict

from face_core.training.config import base_config, choose_preset


def paper() -> ConfigDict:
    config = base_config("fm_paper")
    config.model = {
        "network": "frankenmask",  # Ablations: autoencoder, hard_swap.
        "resolution": 256,
        "stages": 7,
        "width": 32,
        "max_width": 2048,
        "min_decoder_width": 1,
        "code_size": 512,
        "transformer_layers": 6,  # Ablation: 0.
        "heads": 8,
        "feed_forward": 2048,
        "dropout": 0.1,
        "positions": "sinusoid",  # The authors' code has: learned.
        "typical_parts": 12.4,
        "typical_outline": 35.0,
    }
    config.optimizer = {
        "learning_rate": 1e-5,
        "schedule": "constant",
        "warmup_steps": 0,
        "beta1": 0.9,
        "beta2": 0.999,
        "weight_decay": 0.0,
    }
    config.augment = {"flip": True, "jitter": 0.0}
    config.update(dice_weight=0.0, hole_weight=0.0, swap_share=0.0, blend_share=0.0, balance=0.0)
    return config


def small() -> ConfigDict:
    config = paper()
    config.update(name="fm_small", batch_size=16, num_train_steps=7000, dice_weight=1.0, hole_weight=3.0)
    config.update(swap_share=0.6, blend_share=0.25, balance=0.1)
    config.data.in_memory = True
    config.model.update(network="grid", stages=5, width=16, max_width=160)
    config.model.update(transformer_layers=1, feed_forward=256, dropout=0.0, positions="learned")
    config.augment.jitter = 0.03
    config.optimizer = {"learning_rate": 0.01, "adam_share": 0.15, "schedule": "linear", "warmup_steps": 30}
    return config


def demo() -> ConfigDict:
    config = paper()
    config.update(name="fm_demo", batch_size=16, num_train_steps=400, dice_weight=0.5)
    config.data.procedural_faces = 2000
    config.model.update(resolution=128, stages=4, width=8, max_width=32, min_decoder_width=16, code_size=64)
    config.model.update(transformer_layers=2, heads=4, feed_forward=128, dropout=0.0, positions="learned")
    config.augment.jitter = 0.03
    config.optimizer.update(learning_rate=2e-3, schedule="linear", warmup_steps=50, beta2=0.99)
    return config


def compact() -> ConfigDict:
    config = base_config("fm_compact")
    config.update(batch_size=16, num_train_steps=14_000, log_every_steps=200, eval_every_steps=2000)
    config.data.in_memory = True
    config.model = {"network": "compact", "width": 32}
    config.optimizer = paper().optimizer
    config.optimizer.update(learning_rate=2e-3, schedule="linear", warmup_steps=100, beta2=0.99, weight_decay=0.05)
    config.augment = {"flip": True, "jitter": 0.03}
    config.shapes_every_steps = 4
    return config


def tiny() -> ConfigDict:
    config = demo()
    config.update(name="fm_tiny", batch_size=4, num_train_steps=4, log_every_steps=1, checkpoint_every_steps=2)
    config.data.procedural_faces = 64
    config.model.update(resolution=32, stages=3, width=4, min_decoder_width=1, code_size=16)
    config.model.update(transformer_layers=1, heads=2, feed_forward=32, dropout=0.1)
    config.optimizer.update(schedule="constant", warmup_steps=0)
    return config


def get_config(preset: str = "demo") -> ConfigDict:
    return choose_preset(preset, demo, paper, small, compact, tiny)
