"""A 123D data root, in a folder or in S3. Readers only ever see folders."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.files import Files, Listing, in_s3, open_files
from roadworks.store.hashing import hash_json
from roadworks.store.threads import in_threads


@dataclass(frozen=True)
class DataRoot:
    uri: str
    copies: Path | None = None
    """A local folder for what is fetched from S3, which its owner removes. Listing needs none."""

    @property
    def files(self) -> Files:
        return open_files(self.uri)

    def children(self, folder: str) -> list[str]:
        with self._reading(folder):
            return list(filter(is_data, self.files.children(folder)))

    def listing(self, folder: str) -> Listing:
        with self._reading(folder):
            found = self.files.listing(folder)
        return {name: entry for name, entry in found.items() if is_data(name)}

    def stamp(self, listing: Listing) -> str:
        """Tells, without reading any file, whether one of these may have changed."""
        return hash_json([self.uri, listing])

    def fetch(self, log: str) -> Path:
        """The log's folder on this machine."""
        if not in_s3(self.uri):
            return Path(self.uri, "logs", log)
        folder = f"logs/{log}"
        in_threads(self._fetch_file, [f"{folder}/{name}" for name in self.listing(folder)])
        return self._local / folder

    def fetch_map(self, city: str) -> None:
        """To where readers of fetched logs look for it."""
        if in_s3(self.uri) and not (self._local / "maps" / city).exists():
            self._fetch_file(f"maps/{city}")

    def release(self, log: str) -> None:
        """Removes a fetched log. Its city's map stays for the next one."""
        if in_s3(self.uri):
            shutil.rmtree(self._local / "logs" / log, ignore_errors=True)

    @contextmanager
    def borrowed(self, name: str) -> Iterator[Path]:
        """One file on this machine, for a moment."""
        with self._reading(name):
            if not in_s3(self.uri):
                yield Path(self.uri, name)
                return
            self._local.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._local) as folder:
                self.files.download(name, copy := Path(folder, "file"))
                yield copy

    def changed(self, name: str) -> UsageError:
        return UsageError(
            f"{self.files.uri(name)} has changed or gone since the snapshot. "
            "`roadworks run` takes a new one."
        )

    @property
    def _local(self) -> Path:
        assert self.copies is not None
        return self.copies / hash_json(self.uri)

    def _fetch_file(self, name: str) -> None:
        # If a file that counts has gone, the log's digest shows it.
        with self._reading(name), suppress(FileNotFoundError):
            (self._local / name).parent.mkdir(parents=True, exist_ok=True)
            self.files.download(name, self._local / name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise self.changed(name) from None
        except OSError as error:
            kind = UsageError if isinstance(error, PermissionError) else RoadworksError
            raise kind(f"Cannot read {self.files.uri(name)}: {error}") from None


def is_data(name: str) -> bool:
    """File managers and copy tools leave hidden files. And no S3 key may lead out of a folder."""
    return all(part and not part.startswith(".") for part in name.split("/"))
