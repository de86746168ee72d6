"""Photograph the built playground, as chapters/playground.png: python -m tools.playground_still

The picture stands in for the live page in the README, in JupyterLab and in the PDF.
"""

from io import BytesIO

from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

from tests.book.browser import FLAGS, find_chromium, visit

from .chapters import ROOT

TARGET = ROOT / "chapters/playground.png"


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(playwright), args=FLAGS)
        with visit(browser, "chapters/playground", device_scale_factor=2) as opened:
            figure = opened.page.locator("#sgd-playground")
            figure.get_by_role("link", name="Extrapolation").click()
            expect(figure.locator(".count")).to_have_text("step 30,000", timeout=120_000)
            picture = Image.open(BytesIO(figure.screenshot()))
    ImageOps.expand(picture, border=24, fill="white").save(TARGET, optimize=True)


if __name__ == "__main__":
    main()
