"""The manual builds without a warning, and its site can be searched with no network or server."""

import subprocess
import sys

from support.browser import chromium
from support.manual import PAGES, ROOT

MAX_WORDS = 45_000


def test_the_manual_stays_short():
    assert sum(len(path.read_text("utf-8").split()) for path in PAGES) <= MAX_WORDS


def test_the_site_builds_and_is_searched_from_its_files(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path / "site"]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    with chromium() as browser:
        page, fetched = browser.new_page(viewport={"width": 1300, "height": 900}), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "site/guides/night.html").as_uri())
        page.get_by_role("textbox", name="Search").press_sequentially("safe background")
        page.locator(".md-search-result a[href*='glossary.html']").first.click()
        page.wait_for_url("**/glossary.html*")
        assert "when the animal is lost" in page.inner_text("article")
    assert [url for url in fetched if not url.startswith(("file:", "data:"))] == []
