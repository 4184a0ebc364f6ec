"""Writes the rule file, for `check --fix` and `edit`."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from pullwright.cli.inputs import read_source
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import Source


def replace_file(path: Path, old: Source, new: Source) -> None:
    """Replaces a file atomically, so that a crash leaves one whole version. Refuses if it no longer holds `old`."""
    target = path.resolve()
    if not target.is_file() or not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "this is not a file that can be written", str(path))
    if read_source(target).text != old.text:
        raise PullwrightError(f"{path} changed while it was being checked, so nothing was written. Run this again.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".pullwright-") as directory:
        draft = Path(directory, target.name)
        with draft.open("wb") as file:
            file.write(new.encode())
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(target, draft)
        draft.replace(target)
