"""report.html in a real browser."""

import shlex
import shutil

import imageio_ffmpeg
import pytest
from playwright.sync_api import sync_playwright
from reports import WORSE, detailed_run, rollout, store

from pytest_rollout.records.videos import video_path
from pytest_rollout.report.page import grids

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Install Chromium with scripts/browser.sh")
MARKUP = "</script><img src=x onerror=\"document.title='run'\">" + "long" * 40


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a folder's page offline. It may raise no error and ask for nothing but files."""
    trouble, contexts = [], []

    def visit(folder, width=1280, **options):
        size = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=size, offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto((folder / "report.html").as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not trouble


def test_a_reader_gets_from_the_verdict_to_a_clip_and_its_commands(visit, tmp_path):
    store(detailed_run(WORSE), tmp_path / "run")
    clip = video_path(tmp_path / "run", "task0", 1005)
    clip.parent.mkdir()
    writer = imageio_ffmpeg.write_frames(clip, (32, 16))
    for frame in (None, bytes(32 * 16 * 3), bytes(32 * 16 * 3)):
        writer.send(frame)
    writer.close()
    rollout("label", tmp_path / "run", "--seed=1005", "closed early")
    page = visit((tmp_path / "run").rename(tmp_path / "an #artifact"))

    assert page.inner_text("h1") == "HOLD"
    assert "seed 1005" in page.inner_text("#flips .card h3")
    page.wait_for_function("document.querySelector('#flips video').videoWidth === 32")
    assert page.locator(".grid i.broke").count() == 12

    page.click(".grid i >> nth=4")
    page.keyboard.press("ArrowRight")
    assert "broke seed 1005" in page.inner_text("dialog h3")
    assert page.inner_text("dialog dl") == page.inner_text("#flips .card dl")
    assert "failed grasp, last stage: reached\nclosed early" in page.inner_text("dialog dl")
    offered = page.locator("dialog code").all_inner_texts()
    assert offered[:2] == page.locator("#flips .card").first.locator("code").all_inner_texts()
    page.evaluate("addEventListener('copy', () => (window.copied = `${getSelection()}`))")
    page.click("dialog .command button")
    assert page.evaluate("copied").strip() == offered[0]

    page.keyboard.press("Escape")
    side = page.locator("[data-map]").bounding_box()["width"]
    page.click("[data-map]", position={"x": side * 0.94, "y": side * 0.06})
    assert "succeeded seed 1015" in page.inner_text("dialog h3")


def test_markup_in_a_name_stays_text_and_fits_a_phone(visit, tmp_path):
    store(detailed_run(WORSE, names=[MARKUP]), tmp_path)
    rollout("label", tmp_path, "--seed=1001", "<i>x</i>", f"--note={MARKUP}")
    page = visit(tmp_path, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click(".grid i.broke")
    assert (page.locator("img").count(), page.title()) == (0, "HOLD")
    assert MARKUP in page.inner_text("dialog dl")
    assert shlex.split(page.inner_text("dialog code"))[-1] == MARKUP


def test_it_reads_without_scripts(visit, tmp_path):
    store(detailed_run(WORSE), tmp_path)
    page = visit(tmp_path, java_script_enabled=False)
    sections = [each.get_attribute("id") for each in page.locator("section").all()]
    assert sections == [
        *("rates", "seeds", "flips", "starts", "stages"),
        *("evidence", "conclusion", "reproduce"),
    ]
    assert page.is_visible("#flips code")
    assert not page.is_visible("#flips button")


def test_ten_thousand_episodes_are_all_there_in_a_small_page(visit, tmp_path):
    store(detailed_run(*["+++-b+f+++" * 100] * 5), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 500_000
    page = visit(tmp_path)
    assert page.locator(".grid i").count() == 5000
    page.click(".grid i.broke >> nth=-1")
    assert page.inner_text("dialog h3") == "broke seed 1994 task4"


def test_past_its_limit_it_draws_the_first_seeds_and_counts_them_all(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "MOST_CELLS", 8)
    store(detailed_run(WORSE, WORSE), tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert html.count("12 broke, 1 fixed; the first 4 are drawn") == 2
    assert html.count("<i class=broke>") == 6
