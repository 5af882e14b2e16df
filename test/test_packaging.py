"""The package works away from its checkout."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["ppd_ros", "config", "launch", "models", "resource"]
METADATA = ["LICENSE", "package.xml", "pyproject.toml", "setup.cfg", "setup.py"]


def test_an_installed_wheel_finds_its_models_and_configuration(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, source / folder)
    for file in METADATA:
        shutil.copy(ROOT / file, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", site, source]
    subprocess.run(install, check=True)
    shutil.rmtree(source)

    script = (
        "from ppd_ros.shipped import find_model, shipped\n"
        "print(find_model('dining'), shipped('config/rooms/dining/scene.yaml'),"
        " shipped('launch/tidy.launch.py'), sep='\\n')"
    )
    found = subprocess.check_output([sys.executable, "-c", script], cwd=site, text=True)
    paths = [Path(line) for line in found.splitlines()]
    assert [path.is_file() and site.resolve() in path.parents for path in paths] == [True] * 3
    assert (site / "share/ament_index/resource_index/packages/ppd_ros").is_file()
    modules = [
        {
            path.relative_to(root)
            for each in ("*.py", "web/*")
            for path in (root / "ppd_ros").rglob(each)
        }
        for root in (site, ROOT)
    ]
    assert modules[0] == modules[1]


def test_ros_and_pip_see_the_same_package_with_its_scripts():
    installed = distribution("ppd_ros")
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == installed.version
    scripts = {script.name: script.module for script in installed.entry_points}
    assert scripts.keys() == {"ppd", "room_node", "tidy_node", "watchdog_node"}
    assert all(map(find_spec, scripts.values()))


def test_a_new_environment_does_not_keep_the_interpreters_old_pip(tmp_path):
    plan = ["make", "--dry-run", "peers", f"VENV={tmp_path / 'venv'}"]
    assert "venv --upgrade-deps" in subprocess.check_output(plan, cwd=ROOT, text=True)
