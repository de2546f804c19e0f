"""The page in real Chromium."""

import os

import pytest
from playwright.sync_api import expect

import beliefnet as bn
from tests.explorer.driving import CHROMIUM, browser_page, exploring

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium")
HOSTILE = '<img src=x onerror="document.title=1">&'
expect.set_options(timeout=60_000)  # the server may be compiling


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "ward.json"
    nodes = [
        bn.Table("flu", ["no", "yes"], [0.8, 0.2]),
        bn.Table("test", ["negative", "positive"], [[1, 0], [0.5, 0.5]], ["flu"]),
        bn.Gaussian("temperature", [37, 39], 1, parents=["flu"]),
        bn.DecisionGraph(
            HOSTILE, ["</svg><script>", "b"], [({"flu": "no"}, [0.4, 0.6]), ({}, [0.3, 0.7])]
        ),
    ]
    bn.save(bn.Network(nodes), path)
    with exploring(path) as address, browser_page() as page:
        faults, requests = [], []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: requests.append(request.url))
        page.set_default_timeout(120_000)
        page.goto(address)
        yield page
    assert not faults and all(url.startswith(address) for url in requests)


@pytest.fixture(autouse=True)
def no_findings(page):
    page.goto(page.url.partition("#")[0])
    expect(flu(page)).to_have_text("20.0%")


def flu(page):
    return page.locator("#v0s1 > text:last-child")


def test_a_click_updates_posteriors_and_the_address_keeps_it(page):
    page.get_by_role("button", name="test: negative").click()
    expect(flu(page)).to_have_text("11.1%")
    page.reload()
    expect(flu(page)).to_have_text("11.1%")
    expect(page.locator("#explanations details").first).to_contain_text("53.3%")
    page.go_back()
    expect(flu(page)).to_have_text("20.0%")


def test_the_keyboard_alone_finds_sets_and_types(page):
    page.keyboard.press("/")
    page.keyboard.type("TEST\n")
    expect(page.locator("#v1")).to_be_focused()
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(flu(page)).to_have_text("11.1%")
    expect(page.locator("#v1s0")).to_be_focused()
    page.locator("#v2").press("Enter")
    expect(page.locator("#number")).to_be_focused()
    page.keyboard.type("39,5\n")
    expect(flu(page)).to_have_text("71.5%")  # odds of 1 / 8, times e cubed


def test_impossible_evidence_is_explained_and_undone(page):
    for part in "#v3s1", "#v0s0":
        page.click(part)
        expect(page.locator(part)).to_have_attribute("aria-pressed", "true")
    page.click("#v1s1")
    expect(page.locator("#problem-text")).to_have_text(
        "These findings cannot hold together in this model: flu = no, test = positive."
    )
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator(".finding")).to_have_count(2)


def test_questions_graphs_and_hostile_names(page):
    page.select_option("#target", "flu")
    expect(page.locator("#questions button").first).to_contain_text("temperature")
    page.locator("#questions button").last.click()
    expect(page.locator("#selected-name")).to_have_text(HOSTILE)
    page.click("#numbers summary")
    expect(page.locator("#table svg")).to_contain_text("flu?")
    assert page.locator("img, body script").count() == 0 and page.title() == "ward.json"


def test_dragging_pans_without_a_click_and_the_wheel_zooms(page):
    before = page.locator("#v0s1").bounding_box()
    page.mouse.move(before["x"] + 10, before["y"] + 5)
    page.mouse.down()
    page.mouse.move(before["x"] + 110, before["y"] + 5, steps=4)
    page.mouse.up()
    assert page.locator("#v0s1").bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=2)
    assert "#" not in page.url
    view = page.get_attribute("#canvas > svg", "viewBox")
    page.mouse.wheel(0, -300)
    expect(page.locator("#canvas > svg")).not_to_have_attribute("viewBox", view)
    assert page.locator("#v0s1").bounding_box()["width"] > 1.5 * before["width"]
