import pytest

pytest.importorskip("diffusers", reason="needs the `benchmarks` extra; `make peers` installs it")
