"""A running rig's dashboard, in Chromium."""

import re
from contextlib import contextmanager

from support.browser import chromium, visit
from support.live_rig import wait_until


def dashboard_url(rig):
    """As the latest run printed it."""

    def printed():
        latest_run = rig.screen.read_text().rpartition("ROS_MASTER_URI=")[2]
        return re.findall(r"^Dashboard: (\S+)\n", latest_run, re.MULTILINE)

    return wait_until(printed)[-1]


@contextmanager
def watching(rig, *, enlarged=False):
    """Yields the page once all of it is live. Its script runs on while the caller sleeps."""
    with chromium() as browser, visit(browser, dashboard_url(rig)) as page:
        page.locator("#view[src]").wait_for(timeout=120_000)
        if enlarged:
            page.locator("#cameras figure").first.click()
            page.locator("#whole").wait_for(timeout=120_000)
        yield page
