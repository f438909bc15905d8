import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


def test_the_report_shows_scores_and_plays_videos_with_no_other_file(smoke_run):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    outcome, requests = smoke_run[1], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path(outcome["report"]).as_uri())
        for score in outcome["scores"]:
            row = page.locator(f"#{score['benchmark']} tr[data-policy={score['policy']}]")
            assert float(row.locator("b").inner_text()) == pytest.approx(score["mean"], abs=0.05)
        video = page.locator("video").first
        video.evaluate("video => video.play()")
        video.evaluate("video => new Promise(done => video.ontimeupdate = done)")
        assert video.evaluate("video => video.videoWidth") == 640
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [url for url in requests if not url.startswith("data:")] == [address]
