"""Writing files so that a failure, or a slip on the command line, never costs the user one."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ppd_ros.errors import PpdError

# How each kind of output begins. Scenes, layouts and starts are not here: they hold the user's own
# work, cannot be made again by rerunning a command, and so are never replaced.
SIGNATURES = {
    "steering": rb'.{4}\0{4}\{"__metadata__":\{"steering"',  # before "model", which it also fits
    "model": rb'.{4}\0{4}\{"',
    "paths": rb"run,time,object,x,y,yaw\r?\n",
    "picture": rb"\x89PNG|GIF8|%PDF|<\?xml[^>]*>\s*<!DOCTYPE svg",
    "report": rb"(?i:<!doctype html)",
    "checkpoint": rb"PK\x03\x04",
}


def check_output(
    path: str | Path, kind: str | None = None, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Refuse, before any long work, an output that could not or must not be written.

    An existing file may be replaced only if it is empty or an earlier output of this `kind` (a key
    of `SIGNATURES`; any of them by default), and is none of `inputs`.
    """
    try:
        target = _writable(path)
        if not target.exists():
            return
        if any(other and os.path.exists(other) and target.samefile(other) for other in inputs):
            raise PpdError(f"{path}: is an input of this command; choose another name")
        found = _kind(target)
        if target.stat().st_size and (found is None or kind not in (None, found)):
            raise _occupied(path)
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def new_file(path: str | Path, edit: bool = False) -> Iterator[Path]:
    """Yield a temporary path, whose file takes the place of `path` only if the block succeeds.

    The temporary path has no suffix for a library to take the format from.
    With `edit`, the block writes a new version of the user's own file, whatever its kind.
    """
    try:
        target = _writable(path)
        with _draft_of(target) as draft:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            if target.exists():
                replaceable = edit or not target.stat().st_size
                if not replaceable and (_kind(target) is None or _kind(target) != _kind(draft)):
                    raise _occupied(path)
                shutil.copymode(target, draft)
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """A file that has no name until it is whole, so that even a kill leaves nothing behind."""
    spare = target.with_name(f".ppd-{uuid.uuid4().hex}")
    try:
        file, named = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, 0o666), False
    except OSError:  # NFS and FAT have no such files
        file, named = os.open(spare, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666), True
    draft = Path(f"/proc/self/fd/{file}")
    try:
        yield draft
        if not named:
            # A link cannot replace a file. Any `src_dir_fd` makes Python follow the one in /proc.
            os.link(draft, spare, src_dir_fd=file)
        spare.replace(target)
    finally:
        os.close(file)
        spare.unlink(missing_ok=True)


def _writable(path: str | Path) -> Path:
    """The file that `path` leads to, so that a symbolic link stays one."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise PpdError(f"{path}: is a folder or a device; give the name of a file")
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise PpdError(f"{path}: there is no folder {target.parent}; create it first")
    if target.exists() and not os.access(target, os.W_OK):
        raise PpdError(f"{path}: is read-only; choose another name")
    tempfile.TemporaryFile(dir=target.parent).close()
    return target


def _kind(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(256)
    return next((kind for kind, sign in SIGNATURES.items() if re.match(sign, head, re.S)), None)


def _occupied(path: str | Path) -> PpdError:
    return PpdError(
        f"{path}: exists, and is not an earlier output of this kind; "
        "choose another name, or remove it first"
    )


def _unwritable(path: str | Path, error: OSError) -> PpdError:
    return PpdError(f"{path}: cannot be written: {error.strerror or error}")
