"""Finds and opens the files of a bag, whether it was closed, cut off by a crash or damaged."""

from __future__ import annotations

import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from rosbags.rosbag1 import Reader as Ros1Reader
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

from ppd_ros.bags.losses import Loss
from ppd_ros.bags.mcap_repair import repaired_mcap
from ppd_ros.bags.sqlite_repair import repaired_sqlite
from ppd_ros.errors import PpdError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

File = McapReader | Sqlite3Reader | Ros1Reader

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag")


@dataclass(frozen=True)
class Contents:
    """A bag's files, in the order of recording."""

    files: list[Path]
    compressed_messages: bool = False


def find_contents(path: Path) -> Contents:
    """The files of the bag at `path`: a folder, its `metadata.yaml`, or one file of it.

    The metadata is asked for nothing else. A crash leaves none, and its list of topics may
    disagree with the files.
    """
    if path.name.endswith(SUFFIXES) and path.is_file():
        return Contents([path])
    metadata = path if path.name == "metadata.yaml" else path / "metadata.yaml"
    if metadata.is_file():
        return _listed_contents(metadata)
    files = [file for suffix in SUFFIXES for file in path.glob(f"*{suffix}")]
    if not files:
        raise PpdError(
            f"{path}: not a bag; expected a rosbag2 folder, or a .mcap, .db3 or ROS 1 .bag file"
        )
    numbered = sorted((*_split_number(file), file) for file in files)
    if len({stem for stem, _, _ in numbered}) > 1:
        names = ", ".join(file.name for _, _, file in numbered)
        raise PpdError(f"{path}: holds more than one bag ({names}); name one of them")
    return Contents([file for _, _, file in numbered])


def open_file(file: Path, scratch: Path) -> tuple[File, list[Loss]]:
    """An open reader of what is sound in `file`. Copies are made in the folder `scratch`."""
    named = file
    if file.suffix == ".zstd":
        with zstd.open(file) as packed, (scratch / file.stem).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        file = scratch / file.stem
    reader: File
    if file.suffix == ".mcap":
        file, losses = repaired_mcap(file, scratch / f"repaired_{file.name}")
        reader = McapReader(file)
    elif file.suffix == ".bag":
        reader, losses = Ros1Reader(file), []
    else:
        file, losses = repaired_sqlite(file, scratch / f"repaired_{file.name}")
        reader = Sqlite3Reader(file)
    reader.open()
    return reader, [replace(loss, file=named) for loss in losses]


def _listed_contents(metadata: Path) -> Contents:
    try:
        listing = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        # Before version 5, each path began with the name that the folder had at the time.
        files = [metadata.parent / Path(name).name for name in listing["relative_file_paths"]]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise PpdError(
            f"{metadata}: not the metadata of a rosbag2; move it away to read the files without it"
        ) from error
    for file in files:
        if not file.is_file():
            raise PpdError(f"{metadata}: lists {file.name}, which is missing")
    return Contents(files, str(listing.get("compression_mode")).lower() == "message")


def _split_number(file: Path) -> tuple[str, int]:
    """`run_12.mcap` is part 12 of `run`. So is `12_run_TIMESTAMP.mcap`, from Lyrical on."""
    if match := re.match(r"(\d+)_(.*)_\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d\.", file.name):
        return match[2], int(match[1])
    match = re.fullmatch(r"(.*)_(\d+)\.(?:mcap|db3|bag)(?:\.zstd)?", file.name)
    return (match[1], int(match[2])) if match else (file.name, 0)
