"""The folders are layers, and imports run one way."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "ppd_ros"
LAYERS = [
    "__init__",
    "errors",
    "shipped",
    "scene",
    "physics",
    "diffusion",
    "layouts",
    "navigation",
    "model",
    "sensing",
    "obstacles",
    "safety",
    "control",
    "supervisor",
    "simulation",
    "bags",
    "evaluation",
    "training",
    "ros",
    "console",
    "api",
    "cli",
]
MODULES = sorted(PACKAGE.rglob("*.py"))
ROS = {entry.text for entry in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}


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


def loaded_by(statement):
    """The modules that a new interpreter holds after `statement`."""
    script = f"{statement}\nimport sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    return set(loaded.stdout.split())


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
    assert {layer(path) for path in MODULES for name in imports(path) if name[0] in ROS} == {"ros"}


def test_the_package_imports_only_what_it_declares():
    """So never the benchmarks, their peers or the tests, which a checkout would let it find."""
    setup = ast.walk(ast.parse((ROOT / "setup.py").read_text(encoding="utf-8")))
    (listing,) = (node.value for node in setup if getattr(node, "arg", "") == "install_requires")
    required = (re.match(r"\w+", line)[0] for line in ast.literal_eval(listing))
    modules = {{"pillow": "PIL", "pyyaml": "yaml"}.get(name, name) for name in required}
    known = {"ppd_ros", "compression", *sys.stdlib_module_names, *ROS, *modules}  # 3.14's zstd
    assert {name[0] for path in MODULES for name in imports(path)} - known == set()


def test_the_algorithms_need_only_pytorch():
    names = [name for path in MODULES if layer(path) == "diffusion" for name in imports(path)]
    needs = {name[1] if name[0] == "ppd_ros" else name[0] for name in names}
    assert needs - sys.stdlib_module_names == {"diffusion", "torch"}


def test_the_launch_file_needs_no_library_that_ros_lacks():
    """`ros2 launch` runs it in the system's Python, and not in the package's environment."""
    own = [name for name in imports(ROOT / "launch" / "tidy.launch.py") if name[0] == "ppd_ros"]
    statement = "\n".join(f"from {'.'.join(name[:-1])} import {name[-1]}" for name in own)
    assert loaded_by(statement) & {"safetensors", "scipy", "shapely", "torch", "warp"} == set()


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
    assert heavy & loaded_by(statement) == set()


def test_the_referee_shares_no_code_with_the_package():
    files = list((ROOT / "benchmarks" / "referee").glob("*.py"))
    used = {name[0] for path in files for name in imports(path)}
    assert "shapely" in used and not used & {"ppd_ros", "benchmarks"}
