"""Real Chromium, for pages served on loopback."""

import shutil
from contextlib import contextmanager

import pytest

PHONE = (375, 720)


@contextmanager
def chromium():
    """Starting it takes seconds: keep it in a fixture of module scope. Only one can be open."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=[offline, "--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def visit(browser, url, size=(1280, 800), **device):
    """Yields a page. Fails if its script throws, or if it asks for anything from elsewhere."""
    context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **device)
    page, faults = context.new_page(), []
    own = (url.partition("?")[0], "data:", "blob:")
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    try:
        page.goto(url)
        yield page
    finally:
        context.close()
    assert not faults


def touch(page, starts, ends, steps=10):
    """Moves a finger from each of `starts` to its end, in the window's pixels."""
    session = page.context.new_cdp_session(page)
    for step in range(steps + 1):
        points = [
            {"id": finger, "x": x + (x2 - x) * step / steps, "y": y + (y2 - y) * step / steps}
            for finger, ((x, y), (x2, y2)) in enumerate(zip(starts, ends, strict=True))
        ]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()
