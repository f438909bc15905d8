"""Files under an S3 prefix. boto3 finds the endpoint and the credentials in its usual places."""

import io
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from boto3.s3.transfer import TransferConfig, create_transfer_manager
from s3transfer.utils import S3_RETRYABLE_DOWNLOAD_ERRORS  # type: ignore[import-untyped]

from roadworks.store.files import Entry, Listing
from roadworks.store.s3_client import s3_client
from roadworks.store.threads import THREADS, in_threads

PART_BYTES = 16 * 2**20
_TRANSFER = TransferConfig(
    multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES, max_concurrency=THREADS
)
_FEW_FOLDERS = 2 * THREADS


class S3Files:
    """It holds no connection, so it can be pickled and forked."""

    def __init__(self, uri: str) -> None:
        self._bucket, _, prefix = uri.removeprefix("s3://").partition("/")
        self._prefix = _inside(prefix)
        self._last_read: dict[str, tuple[Entry, bytes]] = {}

    def uri(self, name: str = "") -> str:
        return f"s3://{self._bucket}/{self._prefix}{name}".rstrip("/")

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError), io.BytesIO() as buffer:
            self._copy(name, buffer)
            return buffer.getvalue()
        return None

    def read_each(self, folder: str, name: str) -> dict[str, bytes]:
        """One listing, and a request for each file that has changed since the last call."""
        listing = self.listing(folder)
        children = [path.partition("/")[0] for path in listing if path.partition("/")[2] == name]
        paths = {child: f"{folder}/{child}/{name}" for child in children}
        entries = {path: listing[f"{child}/{name}"] for child, path in paths.items()}
        known = self._last_read
        stale = [path for path in entries if path not in known or known[path][0] != entries[path]]
        for path, data in zip(stale, in_threads(self.read, stale), strict=True):
            if data is not None:
                known[path] = entries[path], data
        return {child: known[path][1] for child, path in paths.items() if path in known}

    def write(self, name: str, data: bytes) -> None:
        with s3_client(self.uri()) as client:
            if len(data) < PART_BYTES:
                client.put_object(**self._object(name), Body=data)
            else:
                client.upload_fileobj(io.BytesIO(data), **self._object(name), Config=_TRANSFER)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), s3_client(self.uri()) as client:
            client.delete_object(**self._object(name))

    def delete_folder(self, folder: str) -> None:
        in_threads(self.delete, [_inside(folder) + name for name in self.listing(folder)])

    def children(self, folder: str) -> list[str]:
        pages = self._pages(_inside(folder), Delimiter="/")
        prefixes = (item["Prefix"] for page in pages for item in page.get("CommonPrefixes", ()))
        return sorted(prefix.split("/")[-2] for prefix in prefixes)

    def listing(self, folder: str) -> Listing:
        start = _inside(folder)
        return {name[len(start) :]: entry for name, entry in self._starting_with(start).items()}

    def listings(self, folders: Sequence[str]) -> list[Listing]:
        """Many folders are listed with all that lies between them, a thousand files a request."""
        if len(folders) <= _FEW_FOLDERS:
            return in_threads(self.listing, folders)
        found: dict[str, Listing] = {folder: {} for folder in folders}
        shared = len(os.path.commonprefix(folders))  # noqa: RUF071
        for listing in in_threads(self._starting_with, {name[: shared + 1] for name in folders}):
            for name, entry in listing.items():
                parent = name
                while parent := parent.rpartition("/")[0]:
                    if parent in found:
                        found[parent][name[len(parent) + 1 :]] = entry
        return [found[folder] for folder in folders]

    def upload(self, source: Path, folder: str) -> None:
        paths = [path for path in source.rglob("*") if path.is_file()]
        start = self._prefix + _inside(folder)
        with s3_client(self.uri()) as client, create_transfer_manager(client, _TRANSFER) as manager:
            uploads = [
                manager.upload(str(path), self._bucket, start + path.relative_to(source).as_posix())
                for path in paths
            ]
            for upload in uploads:
                upload.result()

    def download(self, name: str, target: Path) -> None:
        draft = target.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                self._copy(name, file)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def _copy(self, name: str, target: io.BufferedIOBase) -> None:
        """A small file takes one request. Large ones and broken reads go to boto3's transfers."""
        with s3_client(self.uri()) as client:
            response = client.get_object(**self._object(name))
            with closing(response["Body"]) as body, suppress(*S3_RETRYABLE_DOWNLOAD_ERRORS):
                if response["ContentLength"] < PART_BYTES:
                    target.write(body.read())
                    return
            client.download_fileobj(**self._object(name), Fileobj=target, Config=_TRANSFER)

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    def _starting_with(self, start: str) -> Listing:
        return {
            item["Key"][len(self._prefix) :]: Entry(item["Size"], item["ETag"])
            for page in self._pages(start)
            for item in page.get("Contents", ())
            if not item["Key"].endswith("/")  # consoles and mounts mark folders so
        }

    def _pages(self, start: str, **options: str) -> Iterator[dict[str, Any]]:
        with s3_client(self.uri()) as client:
            pager = client.get_paginator("list_objects_v2")
            yield from pager.paginate(Bucket=self._bucket, Prefix=self._prefix + start, **options)


def _inside(folder: str) -> str:
    """What the names of a folder's files start with."""
    return f"{folder.strip('/')}/".lstrip("/")
