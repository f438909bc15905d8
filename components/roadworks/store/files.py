"""The few file operations that a store needs. Names are relative, with forward slashes."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from roadworks.errors import UsageError


class Entry(NamedTuple):
    size: int
    stamp: str
    """Changes whenever the content does, even if the modification time is put back."""


Listing = dict[str, Entry]


class Files(Protocol):
    def uri(self, name: str = "") -> str: ...

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def read_each(self, folder: str, name: str) -> dict[str, bytes]:
        """`<folder>/<child>/<name>` for each child that has it. Cheap enough to poll."""

    def write(self, name: str, data: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    def delete(self, name: str) -> None: ...

    def delete_folder(self, folder: str) -> None: ...

    def children(self, folder: str) -> list[str]:
        """The sorted names of the folders directly inside."""

    def listing(self, folder: str) -> Listing:
        """Each file below a folder, by name within it."""

    def listings(self, folders: Sequence[str]) -> list[Listing]: ...

    def upload(self, source: Path, folder: str) -> None:
        """Hands over a whole local folder, which may be gone afterwards."""

    def download(self, name: str, target: Path) -> None:
        """Raises `FileNotFoundError` if there is no such file."""


class FolderFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    def uri(self, name: str = "") -> str:
        return str(self._root / name)

    def read(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_each(self, folder: str, name: str) -> dict[str, bytes]:
        found = {child: self.read(f"{folder}/{child}/{name}") for child in self.children(folder)}
        return {child: data for child, data in found.items() if data is not None}

    def write(self, name: str, data: bytes) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        draft.write_bytes(data)
        draft.replace(path)

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def children(self, folder: str) -> list[str]:
        return sorted(item.name for item in _items(self._root / folder) if item.is_dir())

    def listing(self, folder: str) -> Listing:
        return dict(_entries(self._root / folder))

    def listings(self, folders: Sequence[str]) -> list[Listing]:
        return [self.listing(folder) for folder in folders]

    def upload(self, source: Path, folder: str) -> None:
        (self._root / folder).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, self._root / folder)

    def download(self, name: str, target: Path) -> None:
        shutil.copyfile(self._root / name, target)


def open_files(uri: str) -> Files:
    if not in_s3(uri):
        return FolderFiles(Path(uri))
    from roadworks.store.s3 import S3Files  # boto3 is slow to import

    return S3Files(uri)


def in_s3(uri: str) -> bool:
    return uri.startswith("s3://")


def entry_of(status: os.stat_result) -> Entry:
    return Entry(status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}")


def _items(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as items:
            return list(items)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from None


def _entries(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, Entry]]:
    """Follows links, since data sets are often put together from them."""
    for item in _items(folder):
        if item.is_dir():
            yield from _entries(item.path, f"{prefix}{item.name}/")
            continue
        try:
            yield prefix + item.name, entry_of(item.stat())
        except FileNotFoundError:
            continue  # a broken link, or a file that has just gone
