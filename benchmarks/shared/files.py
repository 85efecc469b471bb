"""Files and folders, such as embedded stores."""

import os
import shutil
from pathlib import Path


def remove(path: Path) -> Path:
    """Removes a file or folder if it exists, and returns its path."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def restore(saved: Path, folder: Path) -> None:
    """Replaces `folder` with a copy of `saved`. It waits for the disk, so that the next timed command does not."""
    shutil.copytree(saved, remove(folder))
    os.sync()
