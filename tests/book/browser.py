"""Find a browser and the built book, and open a page with the network cut off.

Run as a script, it prints where Chromium is, or exits with 1. The argument "firefox" asks for that.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import (
    Browser,
    ConsoleMessage,
    Locator,
    Page,
    Playwright,
    Route,
    sync_playwright,
)

ROOT = Path(__file__).parents[2]
HTML = Path(os.environ.get("BOOK_HTML") or ROOT / "_build/html").resolve()
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}
SHORT_PHONE = {"width": 390, "height": 720}  # what the browser's own bars leave of that screen
# Left alone, Chromium calls its maker's servers at every start.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
FIREFOX_PREFERENCES: dict[str, str | float | bool] = {
    # So does Firefox, but not without a way to look up their names.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "security.fileuri.strict_origin_policy": True,  # as for a reader: Playwright would relax it
    "ui.prefersReducedMotion": 1,  # its driver cannot ask for this page by page
}
OLDEST_FIREFOX = 153  # that was tried: Playwright needs recent commands of WebDriver BiDi


def find_chromium(playwright: Playwright) -> str | None:
    """The program that CHROMIUM names if it is set, else one on PATH, else Playwright's own."""
    usual = ["chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path]
    setting = os.environ.get("CHROMIUM")
    for path in filter(None, map(shutil.which, [setting] if setting else usual)):
        # Ubuntu's chromium-browser may be a stub that only asks for a snap.
        if subprocess.run([path, "--version"], capture_output=True).returncode == 0:
            return path
    return None


def find_firefox() -> str | None:
    """The program that FIREFOX names if it is set, else one on PATH, if it is recent enough."""
    # A snap cannot see the profile that Playwright writes to the temporary folder.
    usual = ["firefox-esr"] if Path("/snap/firefox").exists() else ["firefox-esr", "firefox"]
    setting = os.environ.get("FIREFOX")
    for path in filter(None, map(shutil.which, [setting] if setting else usual)):
        answer = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        if (version := re.search(r"Firefox (\d+)", answer)) and int(version[1]) >= OLDEST_FIREFOX:
            return path
    return None


def tap(element: Locator) -> None:
    """Touch an element, or in Firefox click it: there Playwright's tap silently does nothing."""
    browser = element.page.context.browser
    if browser and browser.browser_type.name == "firefox":
        element.click()
    else:
        element.tap()


def swipe(page: Page, start: tuple[float, float], end: tuple[float, float]) -> None:
    """Draw a finger across the screen. Playwright itself can only tap."""
    screen = page.context.new_cdp_session(page)
    for step, (x, y) in enumerate(np.linspace(start, end, 4)):
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        screen.send("Input.dispatchTouchEvent", event)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    screen.detach()


@dataclass
class Visit:
    """An open page, and what has gone wrong on it so far."""

    page: Page
    errors: list[str] = field(default_factory=list)
    external: list[str] = field(default_factory=list)
    faults_on_loading: list[str] = field(default_factory=list)

    def take_faults(self) -> list[str]:
        """The errors and external requests since the last call."""
        faults, self.errors, self.external = self.errors + self.external, [], []
        return faults

    def audit(self, name: str) -> list[str]:
        """The faults that a function of audits.js finds."""
        return self.page.evaluate(f"audits.{name}()")

    def unfold(self) -> None:
        self.page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")

    def resize(self, size: Any) -> None:
        self.page.set_viewport_size(size)
        self.settle()

    def set_theme(self, theme: str) -> None:
        """Press the page's own button, which goes round three modes, until the theme is this."""
        for _ in range(3):
            if self.page.locator("html").get_attribute("data-theme") == theme:
                return
            self.page.locator(".theme-switch-button").first.dispatch_event("click")
        raise AssertionError(f"the button never gives the {theme} theme")

    def settle(self) -> None:
        """Wait for the fonts, the mathematics, the theme's transitions and the moving figures."""
        self.page.evaluate("audits.settled()")


@contextmanager
def visit(browser: Browser, name: str, **options: Any) -> Iterator[Visit]:
    """Open a page from file://, on a touch screen. ``options`` go to Playwright's context."""
    assert (HTML / "index.html").exists(), f"There is no book in {HTML}: run `make book`."
    options = {"viewport": DESKTOP, "has_touch": True, "reduced_motion": "reduce", **options}
    with browser.new_context(**options) as context:
        context.set_default_timeout(240_000)  # an appendix has 800 formulas to typeset
        context.add_init_script(path=Path(__file__).with_name("audits.js"))
        result = Visit(context.new_page())

        def block(route: Route) -> None:
            result.external.append(route.request.url)
            route.abort()

        def listen(message: ConsoleMessage) -> None:
            if message.type == "error":
                result.errors.append(f"{message.text} {message.location['url']}")

        context.route(lambda url: not url.startswith(("file:", "data:", "blob:")), block)
        result.page.on("console", listen)
        result.page.on("pageerror", lambda error: result.errors.append(str(error)))
        result.page.goto((HTML / f"{name}.html").as_uri())
        result.settle()
        yield result


if __name__ == "__main__":
    with sync_playwright() as driver:
        found = find_firefox() if sys.argv[1:] == ["firefox"] else find_chromium(driver)
    print(found or "")
    sys.exit(found is None)
