"""How every interface reads a path that the user typed."""

import os
from pathlib import Path


def full_path(path: str | os.PathLike[str], within: Path | None = None) -> Path:
    """The absolute path, where a relative one starts `within` a folder or else the working one.

    A leading `~` folder is the home folder, but "~old.csv" is a name.
    """
    given = Path(path)
    if given.parts[:1] == ("~",):
        return given.expanduser()
    return (within / given if within else given).absolute()
