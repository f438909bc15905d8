import pytest
from browser import opened, played


def test_the_report_shows_scores_and_plays_videos_with_no_other_file(smoke_run):
    outcome = smoke_run[1]
    with opened(outcome["report"]) as page:
        for score in outcome["scores"]:
            row = page.locator(f"#{score['benchmark']} tr[data-policy={score['policy']}]")
            assert float(row.locator("b").inner_text()) == pytest.approx(score["mean"], abs=0.05)
        assert played(page.locator("video").first) == 640
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
