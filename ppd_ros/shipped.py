"""Finding the models and configuration that come with the package."""

from __future__ import annotations

from pathlib import Path

from ppd_ros.errors import PpdError


def shipped(relative: str | Path) -> Path:
    """The path of `relative`, such as "config/rooms", in a checkout or an installation."""
    package = Path(__file__).resolve().parent
    if (package.parent / "package.xml").is_file():
        return package.parent / relative
    # pip and colcon both put data in PREFIX/share, and the code somewhere below PREFIX.
    for prefix in package.parents:
        if (prefix / "share" / "ppd_ros" / "package.xml").is_file():
            return prefix / "share" / "ppd_ros" / relative
    raise PpdError(f"{package}: share/ppd_ros is not installed with it; install the package again")


def find_model(name_or_path: str | Path) -> Path:
    """A model file, given its path or the name of a shipped model."""
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return path
    models = {model.stem: model for model in sorted(shipped("models").glob("*.safetensors"))}
    if str(name_or_path) in models:
        return models[str(name_or_path)]
    rooms = [name for name in models if shipped(f"config/rooms/{name}").is_dir()]
    raise PpdError(
        f"{name_or_path}: no such model; give a file written by `ppd train`, "
        f"or one of the shipped models: {', '.join(rooms)}"
    )
