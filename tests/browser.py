"""Opens a page in Chromium, and holds that it needs nothing but itself."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def opened(file):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    address, requests = Path(file).as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
    assert [url for url in requests if not url.startswith("data:")] == [address]


def played(video):
    """Its width, once it has moved."""
    video.evaluate("video => video.play()")
    video.evaluate("video => new Promise(done => video.ontimeupdate = done)")
    return video.evaluate("video => video.videoWidth")
