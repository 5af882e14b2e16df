"""The folders are layers, and imports run one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "ppd_ros"
LAYERS = [
    "errors",
    "shipped",
    "scene",
    "physics",
    "diffusion",
    "model",
    "sensing",
    "control",
    "simulation",
    "bags",
    "evaluation",
    "training",
    "ros",
    "cli",
]
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    """Every name that a module imports, in its functions too, split at the dots."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_each_layer_imports_only_earlier_ones():
    backward = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path in MODULES
        for name in imports(path)
        if name[0] == "ppd_ros" and LAYERS.index(name[1]) > LAYERS.index(layer(path))
    ]
    assert backward == []
    assert {layer(path) for path in MODULES} == set(LAYERS)


def test_only_the_nodes_import_ros():
    users = {
        layer(path)
        for path in MODULES
        for name in imports(path)
        if name[0] in ("rclpy", "rcl_interfaces") or name[0].endswith(("_msgs", "_srvs"))
    }
    assert users == {"ros"}


@pytest.mark.parametrize(
    ("statement", "heavy"),
    [
        ("import ppd_ros.cli.main", {"numpy"}),
        (
            "from ppd_ros.cli.main import COMMANDS\n"
            "for name in COMMANDS: __import__(f'ppd_ros.cli.{name}')",
            {"torch", "warp", "matplotlib", "rclpy"},
        ),
        ("import ppd_ros.scene.scene_file, ppd_ros.scene.tables", {"torch", "warp", "matplotlib"}),
    ],
    ids=["help", "arguments", "readers"],
)
def test_help_and_refusals_wait_for_no_heavy_import(statement, heavy):
    script = f"{statement}\nimport sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    assert heavy & set(loaded.stdout.split()) == set()
