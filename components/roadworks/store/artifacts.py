"""Immutable folders, found by key: `artifacts/<kind>/<key>/<attempt>/`."""

import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.config import StoreConfig
from roadworks.store.files import Listing, open_files
from roadworks.store.hashing import hash_file, hash_json
from roadworks.store.identity import Identity
from roadworks.store.threads import in_threads

FORMAT = 1
_MANIFEST = "manifest.json"


class Checksum(BaseModel, frozen=True):
    size: int
    sha256: str


class Link(BaseModel, frozen=True):
    """Names an artifact from within another."""

    path: str
    digest: str
    size: int
    shape: str | None = None
    """Of its files' names and sizes, so that a listing can tell that it is whole.
    None if it has parts, which no listing of its own folder shows."""


class Artifact(BaseModel, frozen=True):
    """An artifact's manifest."""

    format: int = FORMAT
    path: str
    identity: Identity
    run: str
    files: dict[str, Checksum]
    parts: dict[str, Link]
    """Artifacts that belong to this one, but are built and reused on their own."""
    inputs: dict[str, Link]
    digest: str
    """Of the content alone: equal results have equal digests, however they came about."""

    @property
    def link(self) -> Link:
        sizes = {name: file.size for name, file in self.files.items()}
        shape = None if self.parts else hash_json(sizes | {_MANIFEST: len(self.encoded())})
        return Link(path=self.path, digest=self.digest, size=sum(sizes.values()), shape=shape)

    def encoded(self) -> bytes:
        return self.model_dump_json().encode()


class _Version(BaseModel):
    format: int


def require_known_format(record: bytes, where: str) -> None:
    if (found := _Version.model_validate_json(record).format) > FORMAT:
        raise UsageError(f"{where} has format {found}, which needs a newer Roadworks.")


def unique_name() -> str:
    """Sorts by time, and differs between machines that ask at the same moment."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03d}{secrets.token_hex(2)}"


class Store:
    def __init__(self, config: StoreConfig) -> None:
        assert config.uri is not None
        assert config.scratch is not None
        self.config, self.files, self.scratch = config, open_files(config.uri), Path(config.scratch)

    def find(self, identity: Identity) -> Artifact | None:
        """The newest complete attempt."""
        folder = f"artifacts/{identity.kind}/{identity.key}"
        attempts = (
            self._complete(f"{folder}/{name}") for name in self.files.children(folder)[::-1]
        )
        return next(filter(None, attempts), None)

    def get(self, path: str) -> Artifact:
        if (artifact := self.manifest(path)) is None:
            raise UsageError(f"{self.files.uri(path)} is gone. `roadworks run` builds it again.")
        return artifact

    def manifest(self, path: str) -> Artifact | None:
        if (data := self.files.read(f"{path}/{_MANIFEST}")) is None:
            return None
        try:
            require_known_format(data, self.files.uri(path))
            return Artifact.model_validate_json(data)
        except ValidationError:
            return None  # cut short by a power failure

    def _complete(self, path: str) -> Artifact | None:
        if (artifact := self.manifest(path)) is None:
            return None
        sizes = _sizes(self.files.listing(path))
        has_files = all(sizes.get(name) == file.size for name, file in artifact.files.items())
        return artifact if has_files and self._all_complete(list(artifact.parts.values())) else None

    def _all_complete(self, parts: list[Link]) -> bool:
        """There can be thousands, so a manifest is read only where the listing leaves doubt."""
        listings = self.files.listings([part.path for part in parts])
        return all(
            hash_json(_sizes(listing)) == part.shape or self._complete(part.path)
            for part, listing in zip(parts, listings, strict=True)
        )

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder on the local disk. It and whatever is put beside it go afterwards."""
        (self.scratch / "drafts").mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=self.scratch / "drafts") as parent,
            FileLock(Path(parent, "lock")),
        ):
            (folder := Path(parent, "content")).mkdir()
            yield folder

    def drop_abandoned_drafts(self) -> None:
        """Those of steps that were killed, which may be as large as the disk."""
        for content in self.scratch.glob("drafts/*/content"):
            with suppress(Timeout, OSError), FileLock(content.with_name("lock"), blocking=False):
                shutil.rmtree(content.parent)

    def publish(
        self,
        identity: Identity,
        folder: Path,
        run: str,
        inputs: Mapping[str, Link],
        parts: Mapping[str, Link],
    ) -> Artifact:
        """Adds an attempt. It has a folder to itself, so racing writers never mix."""
        files = {
            path.relative_to(folder).as_posix(): _checksum(path)
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        }
        content = [
            {name: file.sha256 for name, file in files.items()},
            {name: part.digest for name, part in parts.items()},
        ]
        artifact = Artifact(
            path=f"artifacts/{identity.kind}/{identity.key}/{_attempt_name()}",
            identity=identity,
            run=run,
            files=files,
            parts=dict(sorted(parts.items())),
            inputs=dict(inputs),
            digest=hash_json(content),
        )
        self.files.upload(folder, artifact.path)
        self.files.write(f"{artifact.path}/{_MANIFEST}", artifact.encoded())
        return artifact

    def withdraw(self, path: str) -> None:
        """No look-up finds it afterwards."""
        self.files.delete(f"{path}/{_MANIFEST}")

    def open(self, link: Link) -> Path:
        """A checked copy of the artifact's files on the local disk, made on first use."""
        copy = self.copy_of(link.digest)
        if copy.is_dir():
            return copy
        files = self.get(link.path).files
        with self.draft() as draft:
            in_threads(
                lambda name: self._download(f"{link.path}/{name}", draft / name, files[name]), files
            )
            copy.parent.mkdir(exist_ok=True)
            try:
                draft.rename(copy)
            except OSError:
                if not copy.is_dir():  # or else another reader was quicker
                    raise
        return copy

    def read(self, link: Link, name: str) -> bytes:
        """One checked file, without a copy of the rest."""
        with self.draft() as draft:
            self._download(f"{link.path}/{name}", draft / "file", self.get(link.path).files[name])
            return (draft / "file").read_bytes()

    def _download(self, name: str, target: Path, checksum: Checksum) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.files.download(name, target)
        except FileNotFoundError:
            uri = self.files.uri(name)
            raise UsageError(f"{uri} is gone. `roadworks run` builds it again.") from None
        if _checksum(target) != checksum:
            uri = self.files.uri(name)
            raise UsageError(f"{uri} is damaged. Delete it, and `roadworks run` builds it again.")

    def require_room(self, links: Iterable[Link]) -> int:
        """Returns the bytes that the local disk has to spare once they are all copied."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        needed = sum(link.size for link in links if not self.copy_of(link.digest).is_dir())
        if needed > (free := shutil.disk_usage(self.scratch).free):
            raise RoadworksError(
                f"The cache needs {needed / 1e9:.2f} GB more in {self.scratch}, which has "
                f"{free / 1e9:.2f} GB free. Set store.scratch to a larger local disk."
            )
        return free - needed

    def copy_of(self, digest: str) -> Path:
        return self.scratch / "copies" / digest


def _attempt_name() -> str:
    """Sorts by time. Racing pods start together, so it takes more chance than a run's id."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(6)}"


def _sizes(listing: Listing) -> dict[str, int]:
    return {name: entry.size for name, entry in listing.items()}


def _checksum(path: Path) -> Checksum:
    return Checksum(size=path.stat().st_size, sha256=hash_file(path))
