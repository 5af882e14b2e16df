"""Where the tests find their input."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared():
    """Public bags and maps, and the referee, which are kept beside the repository."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture(scope="session")
def rooms():
    return ROOT / "config" / "rooms"


@pytest.fixture(scope="session")
def models():
    return ROOT / "models"
