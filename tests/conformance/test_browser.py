"""Every model's report, as a browser shows it."""

import shutil

import pytest
from every_model import ANALYSES, SECRET, fitted
from playwright.sync_api import sync_playwright

import lifecourse as lc

CHROMIUM = shutil.which("chromium")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
# A wide table may scroll within its own box. Nothing else may pass the window's edge.
CUT_OFF = """() => [...document.querySelectorAll('body *')]
    .filter(each => !each.closest('.scroll table'))
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1
        || (each.tagName == 'IMG' && !each.naturalWidth)
        || (each.clientWidth && each.scrollWidth > each.clientWidth + 1
            && !each.matches('.scroll')))
    .map(each => each.outerHTML.slice(0, 80))"""


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_reports_are_whole_offline_at_laptop_and_phone_width(tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page, faults, requests = browser.new_page(), [], set()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: requests.add(request.url))
        for name in ANALYSES:
            path = tmp_path / f"{name}.html"
            lc.report(fitted(name), path)
            page.goto(path.as_uri())
            assert page.locator("h2").first.inner_text() == "Findings"
            assert page.locator("img").count() > 0
            assert SECRET not in page.inner_text("body")
            assert "[T." not in page.inner_text("body")
            page.set_viewport_size({"width": 1280, "height": 720})
            assert page.locator(".lead img").bounding_box()["y"] < 360
            page.evaluate("document.querySelectorAll('details').forEach(e => e.open = true)")
            for width in (1280, 375):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate(CUT_OFF) == [], (name, width)
        browser.close()
    assert faults == []
    assert requests == {(tmp_path / f"{name}.html").as_uri() for name in ANALYSES}
