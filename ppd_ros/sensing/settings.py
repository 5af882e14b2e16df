"""Settings that describe and check themselves, so that a node can make parameters of them.

A field's metadata has a `description` and, where they apply, a closed `range` or `choices`.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from ppd_ros.errors import PpdError


def setting(
    default: Any,
    description: str,
    within: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> Any:
    """A dataclass field."""
    metadata = {"description": description, "range": within, "choices": choices}
    return dataclasses.field(
        default=default, metadata={key: value for key, value in metadata.items() if value}
    )


def check_settings(settings: Any) -> None:
    """Refuses the first field that is outside its range or choices."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if "range" in field.metadata:
            least, most = field.metadata["range"]
            if not least <= value <= most:
                raise PpdError(f"{field.name} is {value}; it must be from {least:g} to {most:g}")
        if "choices" in field.metadata and value not in field.metadata["choices"]:
            choices = ", ".join(field.metadata["choices"])
            raise PpdError(f"{field.name} is '{value}'; it must be one of: {choices}")
