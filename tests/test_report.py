import shutil

import numpy as np
import pytest
from footage import write_cards

from lgss_jax import Scenes, export
from lgss_jax.features.extraction import Footage

PHONE = {"viewport": {"width": 375, "height": 600}, "has_touch": True}


@pytest.fixture
def report(tmp_path):
    """The page, with its clips and its video. Scene 3 is one frame long."""
    starts = np.array([0, 50, 75, 76, 150, 200, 250])
    shots = np.stack([starts, np.append(starts[1:], 300) - 1], axis=1)
    footage = Footage(write_cards(tmp_path / "a #1?.mp4"), shots)
    film = footage.film([]).replace(prediction=np.ones(6), scores=np.ones(6))
    return *export(Scenes(film, footage), tmp_path / "out", ["html", "clips"]), footage.path


def opened(chromium, path, **options):
    page = chromium.new_page(**options)
    page.goto(path.as_uri())
    page.wait_for_selector(".playable, .alone")
    return page


def played_to(page):
    """Where the player stops by itself, and in which file. The page's policy forbids `wait_for_function`."""
    return page.evaluate(
        """() => new Promise((resolve) => {
          const player = document.querySelector("video");
          player.onpause = () => resolve([player.currentTime, player.getAttribute("src")]);
          document.querySelector("#scene-2 header button").click();
        })"""
    )


def test_the_report_plays_the_video_else_the_clips_and_needs_neither(chromium, report):
    path, clips, video = report
    time, address = played_to(opened(chromium, path))
    assert 2.9 < time < 3 and address == "../a%20%231%3F.mp4"
    video.unlink()
    time, address = played_to(opened(chromium, path))
    assert time == pytest.approx(1, abs=0.05) and address.endswith("-scene-002.mp4")
    shutil.rmtree(clips)
    page = opened(chromium, path)
    assert (
        page.is_visible(".hint") and not page.is_visible("video") and page.locator("img:visible").count() == 7
    )


def test_on_a_phone_the_timeline_stays_in_reach_and_a_short_scene_can_be_tapped(chromium, report):
    page = opened(chromium, report[0], **PHONE)
    page.locator("footer").scroll_into_view_if_needed()
    box = page.locator(".strip a").nth(2).bounding_box()
    assert box["y"] >= 0 and min(box["width"], box["height"]) >= 44
    page.touchscreen.tap(box["x"] + 2, box["y"] + box["height"] - 2)
    page.wait_for_selector("#scene-3:target")
    assert page.locator("#scene-3").bounding_box()["y"] > box["y"] + box["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375
