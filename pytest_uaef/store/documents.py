"""Where a document lies on a shelf. No key, whatever it holds, reaches a run or the outside."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from pytest_uaef.errors import StoreError
from pytest_uaef.store.blobs import BlobStore

_PLAIN = "+=@," if os.name == "nt" else "+=@,:"
_EMPTY, _CONTINUED = "%-", "%+/"
# S3 allows 1,024 bytes, the prefix included, and file systems 255 for each name.
_LONGEST_PATH, _LONGEST_NAME = 800, 200


def file_name(text: str, plain: str = _PLAIN) -> str:
    """Any text as one name that is never hidden, `.` or `..`."""
    return re.sub(r"^\.|\.$", "%2E", quote(text, safe=plain, errors="surrogatepass")) or _EMPTY


def _path(key: str) -> str:
    names = "/".join(map(file_name, key.split("/")))
    return re.sub(
        rf"([^/]{{{_LONGEST_NAME}}})([^/])",
        lambda found: found[1] + _CONTINUED + found[2].replace(".", "%2E"),
        names,
    )


def _key(path: str) -> str:
    return unquote(path.replace(_CONTINUED, "").replace(_EMPTY, ""), errors="surrogatepass")


class Documents(NamedTuple):
    """The shelf stands for the folder `top`. Paths that are not `direct` go below `aside`."""

    blobs: BlobStore
    top: str
    aside: str
    direct: Callable[[str], bool]

    def place(self, key: str) -> str:
        if len(path := _path(key)) > _LONGEST_PATH:
            raise StoreError(
                f"The key {key[:40]!r}... takes over {_LONGEST_PATH} bytes. Use a shorter one."
            )
        return self._place(path)

    def _place(self, path: str) -> str:
        return path.removeprefix(self.top) if self.direct(path) else self.aside + path

    def keys(self, prefix: str) -> list[str]:
        parent, slash, _ = prefix.rpartition("/")
        found = self._below(f"{_path(parent)}/" if slash else "")
        return sorted({key for key in found if key.startswith(prefix)})

    def _below(self, folder: str) -> Iterator[str]:
        folders = [self.aside + folder]
        if not folder or folder.startswith(self.top):
            folders.append(folder.removeprefix(self.top))
        for place in (place for each in folders for place in self.blobs.keys(each)):
            aside = place.startswith(self.aside)
            key = _key(place.removeprefix(self.aside) if aside else self.top + place)
            if self._place(_path(key)) == place:
                yield key
