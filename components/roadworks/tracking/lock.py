"""Turn-taking between processes that share nothing but the store."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from roadworks.store.files import Files

RUN_STARTS = "run-starts"
"""A run is recorded under this lock, and `gc` withdraws results under it."""
_LEASE_S = 60
_PAUSE_S = 0.1


@contextmanager
def exclusively(files: Files, name: str) -> Iterator[None]:
    """Each claims first and looks second, so of two claimants at least one sees the other.

    A claim lapses after a minute, since a process that is killed cannot withdraw it.
    """
    folder = f"locks/{name}"
    while True:
        while _standing_claims(files, folder):
            time.sleep(_PAUSE_S)
        claim = f"{round(time.time()) + _LEASE_S}-{secrets.token_hex(8)}"
        files.write(f"{folder}/{claim}", b"")
        try:
            # Of simultaneous claims, the first in order waits while the others withdraw.
            while (claims := _standing_claims(files, folder))[:1] == [claim]:
                if len(claims) == 1:
                    yield
                    return
                time.sleep(_PAUSE_S)
        finally:
            files.delete(f"{folder}/{claim}")


def _standing_claims(files: Files, folder: str) -> list[str]:
    claims = (name for name in files.listing(folder) if not name.startswith("."))
    return sorted(claim for claim in claims if int(claim.partition("-")[0]) > time.time())
