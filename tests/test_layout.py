import ast

import pytest

from tests import samples

MAY_IMPORT = {
    "face_core": set(),
    "fm_jax": {"face_core"},
    "s2f_jax": {"face_core"},
    "face_app": {"face_core", "fm_jax", "s2f_jax"},
}
OURS = {*MAY_IMPORT, "benchmarks", "configs", "tests"}


def imports(package):
    for path in (samples.ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    assert {name.split(".")[0] for name in imports(package)} & OURS <= {package, *MAY_IMPORT[package]}


def test_the_commands_use_only_the_models_public_names():
    assert {name for name in imports("face_app") if name.startswith(("fm_jax", "s2f_jax"))} == {"fm_jax", "s2f_jax"}


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import face_app.cli, fm_jax, s2f_jax", {"jax", "numpy"}),
        (
            "import fm_jax, s2f_jax; fm_jax.FrankenMask, s2f_jax.S2FGAN",
            {"huggingface_hub", "grain", "tensorflow_datasets", "orbax", "torch"},
        ),
    ],
)
def test_imports_are_lazy(code, heavy):
    result = samples.python("-c", f"{code}; import sys; print(*sys.modules)")
    assert "fm_jax" in result.stdout.split() and not heavy & set(result.stdout.split())
