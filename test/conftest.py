"""Where the tests find their input."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder whose `data` holds public bags and maps, which are not ours to distribute."""
    if not (folder := os.environ.get("PPD_SHARED")):
        pytest.skip("needs public data; set PPD_SHARED to the folder that holds it")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def rooms():
    return ROOT / "config" / "rooms"


@pytest.fixture(scope="session")
def models():
    return ROOT / "models"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)
