"""S2FGAN's presets. Add --config.variant=dec or ndis for the other variants.

demo     python -m s2f_jax.main --config=configs/s2f.py
         A small model on procedural faces, or on `data.dir`. A few minutes on two cores, and no download.
paper    python -m s2f_jax.main --config=configs/s2f.py:paper --config.data.dir=CelebAMask-HQ.zip
         The paper's networks and recipe at 256 px. The paper gives no training length.
compact  python -m s2f_jax.main --config=configs/s2f.py:compact --config.data.dir=CelebAMask-HQ.zip
         The recipe of the shipped weights, at 128 px. Then: faces export WORKDIR OUT --calibrate DATA --half
fine     python -m s2f_jax.main --config=configs/s2f.py:fine --config.data.dir=celeba --config.init_from=s2fgan
         Grows compact to 256 px, and lets it follow a sketch's layout. For an accelerator.
tiny     For tests.

docs/s2fgan.md has every field, and each preset's cost and measured result.
"""

from ml_collections import ConfigDict

from face_core.training.config import base_config, choose_preset


def paper() -> ConfigDict:
    config = base_config("s2f_paper", kind="s2fgan")
    config.update(batch_size=24, num_epochs=200, variant="dis", attributes=(), vgg="timm/vgg19.tv_in1k")
    config.update(cpu_rows_at_once=2, r1_gamma=1.0, r1_every_steps=16, ema_decay=0.5 ** (32 / 10_000))
    config.update(balance=0.0)
    config.model = {
        "resolution": 256,
        "code_size": 512,
        "width": 64,
        "max_width": 512,
        "encoder": "paper",
        "encoder_width": 64,
        "max_encoder_width": 512,
        "sketch_input": "halved",
        "sketch_size": 128,
        "sketch_width": 128,
        "critic_width": 64,
        "max_critic_width": 512,
        "mapping_width": 64,
        "centres": 256,
        "score_limit": 0.0,
        "layout_channels": 0,
        "photo_size": 0,
    }
    config.losses = {
        "distance": "l1",  # Between codes. The paper's text has: l2.
        "code": 2.5,
        "perceptual": 2.5,
        "pixel": 2.5,
        "adversarial": 1.0,
        "domain": 0.1,
        "score": 0.5,
        "orthogonality": 1.0,
        "edit": 1.0,
        "cycle": 1.0,
        "visible_edit": 0.0,
        "texture": 0.0,
        "stillness": 0.0,
        "recognition": 4.0,
        "dec": {"pixel": 1.0, "domain": 0.05, "score": 1.0},
    }
    config.optimizer = {
        "learning_rate": 0.002,
        "feature_critic_share": 0.2,
        "schedule": "constant",
        "warmup_steps": 0,
        "beta1": 0.0,
        "critic_beta1": 0.0,
        "beta2": 0.99,
        "l2": 0.0005,
    }
    config.ada = {"p": 0.0, "target": 0.6, "length": 500_000}
    config.augment = {
        "flip": 0.5,
        "crop": 0.5,
        "outline": 0.0,
        "outline_strokes": 0.0,
        "sparse": 0.0,
        "rough": 0.0,
        "rough_level": 0.3,
        "rough_thick": True,
    }
    config.practice = {"sketches": 0.0, "colouring": 0.0, "edits": 0.0}
    return config


def compact() -> ConfigDict:
    config = paper()
    config.update(name="s2f_compact", batch_size=32, num_train_steps=21_900, vgg="timm/vgg16.tv_in1k", ema_decay=0.998)
    config.update(cpu_rows_at_once=32, log_every_steps=500, eval_every_steps=5000, checkpoint_every_steps=5000)
    config.data.in_memory = True
    config.model.update(resolution=128, code_size=256, width=48, max_width=192, critic_width=32, max_critic_width=256)
    config.model.update(encoder="light", encoder_width=32, max_encoder_width=96)
    config.model.update(sketch_input="shaded", sketch_size=64, sketch_width=64, score_limit=1.6)
    config.losses.update(code=5.0, perceptual=6.0, pixel=5.0, domain=0.0, score=4.0, visible_edit=1.0)
    config.optimizer.update(learning_rate=0.0025, warmup_steps=100, beta1=0.5)
    config.ada.target = 0.0
    config.augment.update(crop=0.0, outline=0.6, sparse=0.6, rough=0.8, rough_thick=False)
    config.practice.update(sketches=0.6, colouring=0.4, edits=0.35)
    return config


def fine() -> ConfigDict:
    config = compact()
    config.update(name="s2f_fine", num_train_steps=15_000, cpu_rows_at_once=4, balance=0.12)
    config.model.update(resolution=256, width=24, photo_size=128, layout_channels=16, score_limit=2.0)
    config.losses.update(pixel=4.0, adversarial=0.6, texture=0.6, visible_edit=1.5, stillness=6.0)
    config.optimizer.schedule = "linear"
    config.augment.update(outline=0.55, outline_strokes=0.4, rough=0.7, rough_level=0.4)
    config.practice.update(sketches=0.7, edits=0.45)
    return config


def demo() -> ConfigDict:
    config = compact()
    config.update(name="s2f_demo", batch_size=16, num_train_steps=1500, vgg="", ema_decay=0.95, log_every_steps=200)
    config.update(checkpoint_every_steps=1000)
    config.data.procedural_faces = 2000
    config.model.update(resolution=32, code_size=64, width=16, max_width=32, critic_width=8, max_critic_width=32)
    config.model.update(encoder_width=8, max_encoder_width=32, sketch_size=32, sketch_width=16)
    config.model.update(mapping_width=16, centres=32)
    config.losses.update(pixel=80.0, adversarial=0.2, score=12.0, visible_edit=4.0)
    config.losses.dec.update(pixel=80.0)
    config.optimizer.update(learning_rate=0.025, schedule="linear", warmup_steps=20, beta1=0.9)
    config.practice.colouring = 0.7
    config.augment.update(outline=0.0, sparse=0.0, rough=0.0)
    return config


def tiny() -> ConfigDict:
    config = paper()
    config.update(name="s2f_tiny", batch_size=4, num_train_steps=4, log_every_steps=1, checkpoint_every_steps=2)
    config.update(
        vgg="", cpu_rows_at_once=16, r1_every_steps=2, ema_decay=0.5, attributes=("smiling", "male", "eyeglasses")
    )
    config.data.procedural_faces = 64
    config.model.update(resolution=32, code_size=16, width=4, max_width=4, critic_width=4, max_critic_width=4)
    config.model.update(encoder="light", encoder_width=4, max_encoder_width=4, mapping_width=4, centres=16)
    config.model.update(sketch_input="shaded", sketch_size=16, sketch_width=4)
    config.ada.p = 0.3
    return config


def get_config(preset: str = "demo") -> ConfigDict:
    return choose_preset(preset, demo, paper, compact, fine, tiny)
