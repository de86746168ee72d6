"""Search, the contents drawer, the sign that a box scrolls, printing, and copying an example."""

from io import BytesIO

import numpy as np
import pytest
from browser import HTML, PHONE, tap, visit
from PIL import Image
from playwright.sync_api import expect

CHAPTER = "chapters/2b-stationary-distribution"
TABLE = ".pst-scrollable-table-container"
EXTRAPOLATION = "3a-richardson-romberg.html#a-line-through-two-points"
FIRST_RESULTS = {
    "Richardson": EXTRAPOLATION,
    "extrapolation": EXTRAPOLATION,
    "Theorem 2.14": "#theorem-2-14",
    "2.14": "-2-14",
    "(3.9)": "#eq-3-9",
    "stability_limit": "api.html#sgdlib.theory.stability_limit",
    "step size": "1-introduction.html#one-run-of-sgd",
    "minibatches": "8-batches-and-momentum.html#batches-by-hand",
    "stationary distribution": "2a-markov-chain.html#the-matrix-moves-distributions",
    "confidence intervals": "5-confidence-intervals.html#an-interval-from-one-run",
    "chapter 3a": "3a-richardson-romberg.html#a-richardson-romberg-extrapolation",
    "Aguech 2000": "references.html#Aguech-2000",
    "what is a Markov chain": "2a-markov-chain.html#every-possible-future",
    "how to choose learning rate": "#choosing-the-step-size",
    "does shuffling help?": "9-order-of-the-data.html#does-shuffling-help",
    "Thm 2.14": "#theorem-2-14",
    "CLT": "3b-poisson-equation.html#the-central-limit-theorem",
    "max_steps": "api.html#sgdlib.fit",
    **dict.fromkeys(["SGD", "stepsize", "learning_rate"], "1-introduction.html#one-run-of-sgd"),
    **dict.fromkeys(["corrections", "errata"], "#corrections-and-notes-on-the-lecture"),
    **dict.fromkeys(["Richardsn", "extrapolatoin", "exxtrapolation", "Rombarg"], EXTRAPOLATION),
}


@pytest.fixture(scope="module")
def chapter(browser):
    with visit(browser, CHAPTER, viewport=PHONE, color_scheme="dark") as opened:
        yield opened


@pytest.mark.sample
def test_search_puts_first_the_place_that_teaches(browser):
    with visit(browser, "search") as search:
        results = search.page.locator("#search-results li")
        for query, place in FIRST_RESULTS.items():
            search.page.goto(f"{(HTML / 'search.html').as_uri()}?q={query}")
            search.settle()
            assert results.first.locator("a").get_attribute("href").endswith(place), query
            assert results.first.locator(".context").text_content().strip(), query
            assert search.page.locator(".math:not(:has(mjx-container))").count() == 0, query
        expect(search.page.locator(".search-summary")).to_contain_text("for “romberg”")
        search.page.goto(f"{(HTML / 'search.html').as_uri()}?q=<img src=zzzz>")
        expect(search.page.locator(".search-summary")).to_contain_text("Nothing found")
        assert search.take_faults() == []


def test_the_contents_close_after_a_tap(chapter):
    page = chapter.page
    tap(page.locator(".secondary-toggle:visible"))
    link = page.locator("dialog[open] .toc-h2 > a").nth(2)
    section = link.get_attribute("href")
    tap(link)
    expect(page.locator("dialog[open]")).to_have_count(0)
    chapter.settle()
    expect(page.locator(f"{section} > h2")).to_be_in_viewport()


def test_the_list_of_chapters_opens_at_the_present_one(browser):
    with visit(browser, "chapters/glossary", viewport=PHONE) as opened:
        tap(opened.page.locator(".primary-toggle:visible"))
        expect(opened.page.locator("dialog[open] a.current")).to_be_in_viewport()


def test_a_citation_lands_on_its_entry_and_marks_it(browser):
    with visit(browser, CHAPTER, viewport=PHONE) as opened:
        page = opened.page
        citation = page.locator("article a[href*='references.html#']:visible").first
        name = citation.get_attribute("href").partition("#")[2]
        citation.click()
        entry = page.locator(f"p:has(> [id='{name}'])")
        expect(entry).to_be_in_viewport(ratio=1)
        expect(entry).to_have_css("outline-style", "solid")
        bar = page.locator(".bd-header-article")
        assert entry.bounding_box()["y"] >= bar.bounding_box()["height"]


@pytest.mark.chromium_only("print styles on the screen")
def test_paper_gets_dark_ink_and_no_empty_boxes(chapter):
    page = chapter.page
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    ink = page.locator("article p").first.evaluate("(p) => getComputedStyle(p).color")
    boxes = page.locator("article :is(details:not([open]), iframe):visible").count()
    stills = page.locator(".sgd-still img:visible").count()
    page.emulate_media(media="screen")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert max(map(int, ink.removeprefix("rgb(").removesuffix(")").split(","))) < 80
    assert boxes == 0
    assert stills == page.locator("iframe.sgd-sliders").count() > 0
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.mark.parametrize("box", ["div.math mjx-container", "pre", TABLE])
def test_a_box_has_a_shadow_only_if_it_scrolls(browser, box):
    name = "chapters/glossary" if box == TABLE else CHAPTER
    with visit(browser, name, viewport={"width": 700, "height": 800}) as opened:
        scroller = opened.page.locator(f"article {box}:visible").first

        def edge(content_width):
            style = f"display: block; width: {content_width}; height: 60px; overflow: hidden"
            scroller.evaluate("(box, style) => box.firstElementChild.style = style", style)
            return np.asarray(Image.open(BytesIO(scroller.screenshot())).convert("L"))[:, -4].mean()

        assert edge("2000px") < edge("100px") - 20


@pytest.mark.chromium_only("leave to read the clipboard")
def test_an_example_is_copied_as_code_that_runs(browser):
    with visit(browser, "chapters/api", permissions=["clipboard-read"]) as api:
        button = api.page.locator("dt[id='sgdlib.checks.estimate'] + dd .copybtn")
        expect(button).not_to_have_css("opacity", "0")  # a finger cannot hover
        tap(button)
        names = {}
        exec(api.page.evaluate("navigator.clipboard.readText()"), names)
        assert names["result"].value == 3
