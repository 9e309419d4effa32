"""Lists the packages. The rest is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    # `configs/` is installed inside a package of ours, since a top-level `configs` would clash with others'.
    packages=[
        *find_packages(include=["face_app*", "face_core*", "fm_jax*", "s2f_jax*"]),
        "face_app.studio.static",
        "face_app.studio.static.examples",
        "face_core.configs",
        "face_core.photo.detector.weights",
        "face_core.photo.parser.weights",
        "face_core.public",
        "fm_jax.grid.weights",
        "fm_jax.photo.painter.weights",
        "fm_jax.weights",
        "s2f_jax.weights",
    ],
    package_dir={"face_core.configs": "configs"},
)
