"""The review page in real browsers."""

import shutil
import threading

import av
import pysubs2
import pytest
from conftest import ffmpeg
from playwright.sync_api import expect
from review_tools import (
    FRAME_ON_SHOW,
    NUMBERED_SHOTS,
    PATIENCE_SECONDS,
    Firefox,
    reviewed,
    serving,
    wait_for,
    write_numbered_video,
)

import lgss_jax
from lgss_jax.labelling import playback

HOSTILE = "<img src=x onerror=alert(1)>"
IS_SHOWN = "picture => picture.naturalWidth && picture.checkVisibility({visibilityProperty: true})"
expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture
def page(chromium):
    page, errors = chromium.new_page(viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox")
    with Firefox(program, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("numbered") / "numbered.mp4")


@pytest.fixture
def film(numbered, tmp_path):
    """Five cuts, at frames 20 to 100, and no predictions."""
    return reviewed(numbered, tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)


def visit(page, address):
    page.goto(address)
    wait_for(lambda: page.evaluate("document.querySelector('#progress').textContent"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, film):
    expect(page.locator("#saved")).to_have_text("Saved")
    return film.state()


def shows(page, frame):
    wait_for(lambda: page.evaluate(FRAME_ON_SHOW) == frame)


def port_of(address):
    return int(address.rpartition(":")[2])


# Each file's FFmpeg options, and the browsers that need the copy.
FILES = {
    "plain.mp4": ("-i IN -c copy", ()),
    "remuxed.mkv": ("-i IN -c copy", ("firefox",)),
    "late.mp4": ("-itsoffset 1.5 -i IN -i IN -map 0:v -map 1:a -c copy", ("firefox",)),
    "ac3.mp4": ("-i IN -c:v copy -c:a ac3", ("page", "firefox")),
    "old.avi": ("-i IN -c:v mpeg4 -q:v 2 -c:a aac", ("page", "firefox")),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("browser", ["page", "firefox"])
def test_the_player_shows_the_cuts_own_frame(browser, name, numbered, tmp_path, request):
    page, (options, need_copy) = request.getfixturevalue(browser), FILES[name]
    ffmpeg(*(numbered if word == "IN" else word for word in options.split()), tmp_path / name)
    film = reviewed(tmp_path / name, tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)
    with serving(film) as address:
        visit(page, address)
        source = "/copy" if browser in need_copy else "/video"
        wait_for(lambda: page.evaluate("document.querySelector('video').currentSrc").endswith(source))
        shows(page, 20)
        for key, frame in [("ArrowRight", 40), (",", 39), (",", 38), (".", 39), ("y", 40), ("n", 60)]:
            press(page, key)
            shows(page, frame)
        wait_for(lambda: film.state()["labels"] == {20: 1, 40: 0})
    if browser in need_copy:
        with av.open(film.copy.path) as copy:
            assert max(frame.to_ndarray().max() for frame in copy.decode(audio=0)) > 0.1


def test_slips_make_no_labels(page, film):
    with serving(film) as address:
        visit(page, address)
        page.locator("#yes").dblclick()
        page.locator("#film").focus()
        press(page, "n", "u", "Escape")
        for _ in range(3):
            page.keyboard.down("n")
        page.keyboard.up("n")
        assert saved(page, film)["labels"] == {20: 1, 40: 0}

        press(page, "ArrowRight", *"uy", *"nn")
        assert saved(page, film)["labels"] == {20: 1, 40: 0, 80: -1, 100: 1}
        press(page, "r", "n")
        expect(page.locator("#finished")).to_contain_text("finished: 3 scenes, with 1 cut unsure")
        press(page, "x")
        expect(page.locator("#finished")).to_be_hidden()
        press(page, "z", "z", "Shift+Z")
        assert saved(page, film)["labels"] == {20: 1, 40: 0, 60: 0, 80: -1, 100: 1}


def test_player_timeline_and_cut_stay_together(page, film):
    with serving(film) as address:
        visit(page, address)
        shows(page, 20)
        page.locator("#strip figure").nth(3).click()
        shows(page, 60)
        press(page, "y")
        width = page.locator("#timeline").bounding_box()["width"]
        page.locator("#timeline").click(position={"x": width * 50.5 / 120, "y": 9})
        shows(page, 50)
        left = page.locator("#playhead").bounding_box()["x"] - page.locator("#timeline").bounding_box()["x"]
        assert left == pytest.approx(width * 50 / 120, abs=2)
        press(page, "n")
        page.evaluate("document.querySelector('video').currentTime = 90.5 / 24")
        expect(page.locator("#cut")).to_contain_text("Cut 4 of")
        page.locator("#unsure").click()
        press(page, "ArrowLeft", "p")
        wait_for(lambda: page.evaluate("document.querySelector('video').currentTime") < 3)
        expect(page.locator("#cut")).to_contain_text("Cut 4 of")
        shows(page, 80)
        wait_for(lambda: page.evaluate("document.querySelector('video').paused"))
        for is_paused in (False, True):  # A button has the focus, and Space must not click it.
            press(page, " ")
            assert page.evaluate("document.querySelector('video').paused") == is_paused
        assert saved(page, film)["labels"] == {40: 0, 60: 1, 80: -1}


def test_keys_typed_while_saving_fails_or_hangs_land_on_their_cuts(page, film, monkeypatch):
    record, disk_is_free, disk_answers = film.store.record, threading.Event(), threading.Event()

    def troubled(*arguments):
        disk_answers.wait(PATIENCE_SECONDS)
        if not disk_is_free.is_set():
            raise OSError("No space left on device")
        record(*arguments)

    monkeypatch.setattr(film.store, "record", troubled)
    with serving(film) as address:
        visit(page, address)
        press(page, *"yn")
        expect(page.locator("#saved")).to_have_text("Saving…")
        disk_answers.set()
        expect(page.locator("#error")).to_contain_text("No space left")
        press(page, *"yzu", "ArrowRight")
        expect(page.locator("#error")).to_contain_text("Not saved yet: 5 changes")
        page.reload()
        expect(page.locator("#progress")).to_contain_text("3 of 5")
        disk_is_free.set()
        assert saved(page, film)["labels"] == {20: 1, 40: 0, 60: -1}
        expect(page.locator("#error")).to_be_hidden()


def test_a_restart_for_another_labeller(page, numbered, tmp_path):
    ann = reviewed(numbered, tmp_path / "labels", shots=NUMBERED_SHOTS)
    bo = reviewed(numbered, tmp_path / "labels", "bo", blind=True)
    page.route("**/api/alive", lambda route: route.abort())  # So the key is what meets the new server.
    with serving(ann) as address:
        visit(page, address)
        expect(page.locator("#opinion")).to_contain_text("The model")
        press(page, "n")
        assert len(saved(page, ann)["labels"]) == 1
    with serving(bo, port=port_of(address)):
        press(page, "y")
        expect(page.locator("#progress")).to_have_text("0 of 5 cuts reviewed by bo")
        expect(page.locator("#notices")).to_contain_text("did not get 1 change")
        expect(page.locator("#opinion")).to_be_empty()
        expect(page.locator("#undo")).to_be_disabled()
        assert not bo.state()["labels"]
    page.unroute("**/api/alive")
    with serving(ann, port=port_of(address)):
        expect(page.locator("#progress")).to_have_text("2 of 5 cuts reviewed by ann")
        assert sorted(saved(page, ann)["labels"].values()) == [0, 1]


def test_a_new_tab_resumes(page, film):
    for frame in (20, 60):
        film.store.decide(film.id, "ann", frame, 0)
    with serving(film) as address:
        visit(page, address)
        expect(page.locator("#cut")).to_contain_text("Cut 4 of")


def test_the_most_useful_cut_comes_next(page, movie, tmp_path):
    film = reviewed(movie[0], tmp_path / "labels")
    questions = film.state()["opinion"]["questions"]
    with serving(film) as address:
        visit(page, address)
        expect(page.locator("#outlook")).to_contain_text("mistake")
        press(page, "n")
        expect(page.locator("#frame")).to_have_text(f"frame {questions[1]}")
        assert saved(page, film)["labels"] == {questions[0]: 0}
        press(page, "b")
        expect(page.locator("#opinion")).to_be_empty()
        expect(page.locator("#outlook")).to_contain_text("cuts to go")


def test_edit_scenes_mend_shots_and_download(page, film):
    with serving(film) as address:
        visit(page, address)
        press(page, "v", "t")
        page.keyboard.type(f"Sad {HOSTILE}\n")
        press(page, "ArrowRight", "s", "t")
        page.keyboard.type("Dusk\n")
        press(page, "Shift+ArrowRight")
        assert saved(page, film)["labels"] == {40: 0, 60: 1}
        page.locator(".scene figure").last.hover()
        page.locator(".scene figure").last.get_by_text("Split").click()
        expect(page.locator(".scene")).to_have_count(3)
        page.locator(".scene").last.get_by_text("Merge up").dblclick()
        expect(page.locator(".scene")).to_have_count(2)
        press(page, "ArrowUp", "a")
        expect(page.locator(".scene .chip")).to_have_text(["Accepted", "Start confirmed"])
        assert saved(page, film)["labels"] == {20: 0, 40: 0, 60: 1, 100: 0}

        press(page, ".", ".", "h", "ArrowRight", "d", *",,,,,c")
        assert saved(page, film)["firsts"] == [0, 20, 40, 62, 75, 100]
        expect(page.locator(".scene figure")).to_have_count(6)
        wait_for(
            lambda: page.evaluate("[...document.querySelectorAll('.scene img')].every(i => i.naturalWidth)")
        )
        press(page, "z")
        page.click("#download")
        with page.expect_download() as download:
            page.click("#download-scenes-vtt")
        assert download.value.suggested_filename == "numbered.scenes.vtt"
        chapters = pysubs2.SSAFile.from_string(download.value.path().read_text())
        assert [(line.start, line.text[:4]) for line in chapters] == [(0, "Sad "), (2583, "Dusk")]
        assert film.state()["firsts"] == [0, 20, 40, 62, 100]
        page.click("#download-scenes-youtube")
        expect(page.locator("#download-status.failed")).to_contain_text("YouTube")
        assert not page.locator("img[src=x]").count()


@pytest.fixture
def slow_disk(film, monkeypatch):
    """No change is saved until this event is set."""
    record, answers = film.store.record, threading.Event()
    monkeypatch.setattr(film.store, "record", lambda *what: (answers.wait(PATIENCE_SECONDS), record(*what)))
    return answers


def test_keys_after_a_mend_meet_the_mended_shots(page, film, slow_disk):
    with serving(film) as address:
        visit(page, address)
        press(page, *"...cy", *"..hn", "d", "u", "d", "z")
        expect(page.locator("#cut")).to_contain_text("of 5")
        slow_disk.set()
        state = saved(page, film)
        assert state["firsts"] == [0, 20, 23, 42, 80, 100]
        assert state["labels"] == {23: 1, 42: 0, 80: -1}
        press(page, "ArrowLeft")
        wait_for(lambda: page.evaluate(f"[...document.querySelectorAll('#strip img')].every({IS_SHOWN})"))


def test_keyframes_come_back_after_a_failure(page, film):
    with serving(film) as address:
        page.route("**/keyframes/0/19", lambda route: route.abort(), times=1)
        visit(page, address)
        wait_for(lambda: page.locator("#strip img").first.evaluate(IS_SHOWN))


def test_a_title_that_is_being_typed_is_never_lost_or_taken_for_commands(page, film):
    with serving(film) as address:
        visit(page, address)
        press(page, "t")
        page.keyboard.type("Sun")
        film.store.decide(film.id, "ann", 80, 1)  # In another tab.
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.locator(".scene")).to_have_count(2)
        page.keyboard.type("day dusk\n")
        assert list(saved(page, film)["titles"].values()) == ["Sunday dusk"]
        press(page, "t", "x", "Escape", "ArrowDown", "t")
        page.keyboard.type("Night")
        page.reload()
        expect(page.locator(".title").last).to_have_value("Night")
        state = saved(page, film)
        assert list(state["titles"].values()) == ["Sunday dusk", "Night"]
        assert state["labels"] == {80: 1} and len(state["firsts"]) == 6


def test_a_named_scene_keeps_its_start_and_its_title(page, movie, tmp_path):
    film = reviewed(movie[0], tmp_path / "labels")
    first = next(first for first, last in film.scenes().spans.tolist() if first and last - first >= 2)
    with serving(film) as address:
        visit(page, address)
        press(page, "v")
        page.locator(f'.scene:has(figure[data-shot="{first}"]) .title').fill("Dusk")
        press(page, "Enter")
        expect(page.get_by_text("Start kept by its title")).to_have_count(1)
        assert saved(page, film)["labels"] == {}
        coarse = lgss_jax.segment(movie[0], modalities=["colour"], labels=film.store.path, detail=-50)
        assert coarse.titles == {first: "Dusk"}

        page.locator(f'.scene figure[data-shot="{first}"]').click()
        press(page, "ArrowRight", "s")
        saved(page, film)
        assert film.scenes().titles == {first + 1: "Dusk"}


def test_failures_of_the_copy_and_of_a_switch_offer_a_retry(page, film, numbered, tmp_path, monkeypatch):
    ffmpeg("-i", numbered, "-c:v", "mpeg4", "-q:v", 3, tmp_path / "old.avi")
    old = reviewed(tmp_path / "old.avi", tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)
    write, may_fail = playback.write_browser_copy, threading.Event()

    def fail(*_):
        may_fail.wait(PATIENCE_SECONDS)
        raise OSError("No space left on device")

    monkeypatch.setattr(playback, "write_browser_copy", fail)
    with serving(film, old) as address:
        visit(page, address)
        page.route(f"**/api/films/{old.id}", lambda route: route.abort(), times=1)
        page.select_option("#film", old.id)
        expect(page.locator("#notices")).to_contain_text("Could not open old.avi")
        expect(page.locator("#film")).to_have_value(film.id)
        page.locator("#notices").get_by_text("Try again").click()
        expect(page.locator("#converting")).to_contain_text("a copy is being made")
    expect(page.locator("#converting")).to_contain_text("Is it still running?")
    with serving(film, old, port=port_of(address)):
        expect(page.locator("#converting")).to_contain_text("a copy is being made")
        may_fail.set()
        expect(page.locator("#converting")).to_contain_text("No space left")
        monkeypatch.setattr(playback, "write_browser_copy", write)
        page.click("#retry-video")
        shows(page, 20)


def test_search(page, film, numbered, toy_weights, tmp_path):
    video = write_numbered_video(tmp_path / f"{HOSTILE}.mp4", height=64)
    video.with_suffix(".srt").write_text(f"1\n00:00:00,000 --> 00:00:00,300\ndragons {HOSTILE}\n")
    lgss_jax.index_video(video, tmp_path / "index", weights=toy_weights)
    indexed = reviewed(video, tmp_path / "labels", blind=True)
    with serving(
        film, indexed, searcher=lgss_jax.Searcher(tmp_path / "index", weights=toy_weights)
    ) as address:
        visit(page, address)
        press(page, "m")
        expect(page.locator("#search-status.failed")).to_contain_text("numbered.mp4: not in the index")
        press(page, "/")
        page.keyboard.type("dragons\n")
        expect(page.locator("#search-status")).to_contain_text("not searched: numbered.mp4")
        page.reload()
        expect(page.locator(".hit b").first).to_have_text(video.name)
        press(page, "/", "ArrowDown", "Enter")
        expect(page.locator("#film")).to_have_value(indexed.id)
        shows(page, 0)
        assert not page.locator("img[src=x]").count()
        assert not film.state()["labels"]


CONTRASTS = """[...document.querySelectorAll("kbd")].filter((key) => key.offsetWidth).map((key) => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
    .reduce((sum, value, channel) => sum + value * [0.2126, 0.7152, 0.0722][channel], 0.05);
  for (let node = key; node; node = node.parentElement) if (getComputedStyle(node).opacity < 1) return 1;
  const ratio = luminance(getComputedStyle(key).color) / luminance(getComputedStyle(key).backgroundColor);
  return Math.max(ratio, 1 / ratio);
})"""


def test_hints_are_legible_and_a_portrait_video_is_whole_at_any_width(page, tmp_path):
    video = write_numbered_video(tmp_path / "portrait.mp4", height=228)
    with serving(reviewed(video, tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)) as address:
        visit(page, address)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert min(page.evaluate(CONTRASTS)) >= 4.5
        for width in (1366, 360):
            page.set_viewport_size({"width": width, "height": 768})
            for pictures in ("#strip", "#scenes"):
                box = page.locator(f"{pictures} .playing img").bounding_box()
                assert box["width"] / box["height"] == pytest.approx(128 / 228, abs=0.02)
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                press(page, "v")
        press(page, "v")
        assert page.locator(".scene header .soft").bounding_box()["height"] < 30  # One line.
