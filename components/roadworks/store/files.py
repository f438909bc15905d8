"""The few file operations that a store needs. Names are relative, with forward slashes."""

import os
import shutil
import uuid
from pathlib import Path
from typing import Protocol


class Files(Protocol):
    def uri(self, name: str = "") -> str: ...

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, name: str, data: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    def delete(self, name: str) -> None: ...

    def children(self, folder: str) -> list[str]:
        """The sorted names of the folders directly inside."""

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes in each file below a folder, by name within it."""

    def upload(self, source: Path, folder: str) -> None:
        """Hands over a whole local folder, which may be gone afterwards."""

    def download(self, name: str, target: Path) -> None: ...


class FolderFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    def uri(self, name: str = "") -> str:
        return str(self._root / name)

    def read(self, name: str) -> bytes | None:
        try:
            return (self._root / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        draft.write_bytes(data)
        draft.replace(path)

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def children(self, folder: str) -> list[str]:
        return sorted(next(os.walk(self._root / folder), ("", [], []))[1])

    def sizes(self, folder: str) -> dict[str, int]:
        top = str(self._root / folder)
        paths = (f"{parent}/{name}" for parent, _, names in os.walk(top) for name in names)
        return {path[len(top) + 1 :]: os.lstat(path).st_size for path in paths}

    def upload(self, source: Path, folder: str) -> None:
        (self._root / folder).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, self._root / folder)

    def download(self, name: str, target: Path) -> None:
        shutil.copyfile(self._root / name, target)


def open_files(uri: str) -> Files:
    return FolderFiles(Path(uri))
