"""The built site, as a reader meets it."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from browser import SITE
from interface import NBS, NOTEBOOKS, entries, examples
from pasting import undefined

PHONE = {"width": 390, "height": 800}
pytestmark = pytest.mark.site
LOOK = """() => ({
    links: [...document.querySelectorAll('a[href]')].map(a => a.href),
    ids: [...document.querySelectorAll('[id]')].map(e => e.id),
    images: [...document.images].map(i => [i.naturalWidth, i.alt]),
    examples: [...document.querySelectorAll('section.notebook, main:not(:has(.notebook))')].map(
        part => [...part.querySelectorAll('pre.python:not(.definition, details pre)')]
            .map(e => e.textContent)),
    origins: [...document.querySelectorAll('.origin code:first-of-type')].map(e => e.textContent),
    next: document.querySelector('.nav-page-next a')?.pathname,
    overflow: document.documentElement.scrollWidth - innerWidth,
})"""
CLIPPED = "[...document.querySelectorAll('table')].some(t => t.scrollWidth > t.clientWidth + 1)"
FIT = "tables => tables.length && tables.every(t => t.scrollWidth <= t.clientWidth + 1)"


def test_every_page_at_laptop_and_phone_width(page, address):
    pages, faults = {}, []
    for path in sorted(SITE.glob("**/*.html")):
        name = path.relative_to(SITE).as_posix()
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(name)
        if page.evaluate(CLIPPED):
            faults.append(f"{name} clips a table on a laptop")
        page.set_viewport_size(PHONE)
        pages[f"/{name}"] = page.evaluate(LOOK)

    shown = ["nbs/index.ipynb", "nbs/guides/playground.ipynb"]  # they do not name their origin
    assert {"/index.html", "/guides/playground.html"} < set(pages)
    shown += [origin for seen in pages.values() for origin in seen["origins"]]
    assert sorted(NBS.parent / origin for origin in shown) == NOTEBOOKS
    listed = {urlsplit(link).path for link in pages["/library.html"]["links"]}  # with its sidebar
    assert listed >= set(pages) - {"/index.html"}
    book = [f"/{path.stem.partition('_')[2]}.html" for path in sorted(NBS.glob("[0-9]*.ipynb"))]
    book.insert(0, "/guides/tutorial.html")
    assert [pages[name]["next"] for name in ["/index.html", *book[:-1]]] == book
    assert book.index("/layout_barrier.html") < 6
    assert pages["/carry_probe.html"]["images"]
    for name, seen in pages.items():
        faults += [
            f"{name}: an image is broken or has no alt text"
            for image in seen["images"]
            if not all(image)
        ]
        if seen["overflow"] > 1:
            faults.append(f"{name} scrolls sideways")
        for blocks in seen["examples"]:  # of each notebook on the page
            if lacking := undefined("\n".join(blocks)):
                faults.append(f"{name}: pasted in order, its examples lack {lacking}")
        for link in (urlsplit(link) for link in seen["links"] if link.startswith(address)):
            target = pages.get("/index.html" if link.path == "/" else link.path)
            if not target or (link.fragment and unquote(link.fragment) not in target["ids"]):
                faults.append(f"{name}: dead link to {link.path}#{link.fragment}")
    assert not faults, "\n".join(sorted(set(faults)))


def test_the_next_page_shows_a_mistake_within_two_thousand_words(page):
    page.goto("index.html")
    read = page.inner_text("main")
    page.click(".nav-page-next a")
    page.wait_for_url("**/tutorial.html")
    mistake = re.search(r"049\+007=0056, and the model says (?!0056)", page.inner_text("main"))
    assert len((read + mistake.string[: mistake.start()]).split()) < 2000


def test_a_search_for_each_public_name_leads_to_its_entry(page):
    page.goto("index.html")
    box, missed = page.locator("#quarto-search input").first, {}
    for name in entries():
        box.fill(name)
        page.wait_for_function(
            "name => document.querySelector('.aa-Item a')?.href.includes(`q=${name}#`)", arg=name
        )
        first = page.locator(".aa-Item a").first.get_attribute("href")
        if not first.endswith(f"interface.html?q={name}#{name.replace('.', '-')}"):
            missed[name] = first
    assert not missed


def hits(page, query):
    """The first entry of each page that a search finds, the best first."""
    page.locator("#quarto-search input").first.fill(query)
    page.wait_for_function(
        "q => decodeURI(document.querySelector('.aa-Item a')?.href).includes(`q=${q}`)", arg=query
    )
    links = page.locator(".aa-Item .search-result-doc a").evaluate_all("l => l.map(a => a.href)")
    return [re.sub(r"^http://[^/]*/|\?[^#]*", "", link) for link in links]


def test_a_search_leads_to_the_chapter_and_then_to_the_glossary(page):
    page.goto("index.html")
    best = {
        "subtraction": "other_operations.html",
        "proof": "proof.html",
        "recomposition": "recomposition.html",
        "carry flag": "carry_probe.html",
        "file format": "diagnose.html",
    }
    for query, expected in best.items():
        assert hits(page, query)[0].startswith(expected), query
    for word in ("window", "frame", "BOS", "head", "attention", "bridge"):
        assert f"guides/glossary.html#word-{word.lower()}" in hits(page, word)[:2], word


def test_folded_source_is_on_the_page_but_not_in_the_search():
    folded = "def _attention_parts"
    assert folded in re.sub("<[^>]*>", "", (SITE / "claims.html").read_text(encoding="utf-8"))
    index = (SITE / "search.json").read_text(encoding="utf-8")
    assert folded not in index and "We read overwhelmingly as" in index


def test_the_reference_shows_how_to_make_a_class_that_has_no_fields(page):
    page.goto("guides/interface.html")
    network = page.locator("#sg-Network pre.definition").text_content()
    assert "**settings" in network and "returns logits" in network
    assert "type: ignore" not in page.inner_text("main")
    assert (
        "config: ModelConfig, weights" in page.locator("#model-GPT pre.definition").text_content()
    )


def test_on_a_laptop_a_claim_has_room_and_its_verdict_a_colour(page):
    page.goto("claims.html")
    card = page.locator(".cards").first
    assert card.locator("td").first.bounding_box()["width"] > 500
    colour = "e => getComputedStyle(e).backgroundColor"
    verdicts = [card.locator(f".verdict.{word}").first for word in ("yes", "no", "unclear")]
    assert len({verdict.evaluate(colour) for verdict in verdicts}) == 3


def test_what_is_copied_from_the_reference_is_the_tested_example(page):
    page.goto("guides/interface.html")
    for name, code in examples():
        shown = page.locator(f"#{name.replace('.', '-')} .cell-code code").text_content()
        assert shown.strip() == code.strip()


def test_on_a_phone_a_claim_is_seen_with_its_verdict_and_its_number(page):
    page.set_viewport_size(PHONE)
    page.goto("tens_residual.html")
    page.locator(".cards td a").last.click()
    page.wait_for_url("**/claims.html#claim-16")
    row = page.locator("tr:has(#claim-16)")
    row.scroll_into_view_if_needed()
    assert re.search(r"(?s)(replicated|inconclusive).*\d\sto\s", row.inner_text())
    for box in (cell.bounding_box() for cell in row.locator("td:visible").all()):
        assert box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"]
    assert row.bounding_box()["height"] < PHONE["height"] / 2


def test_on_a_phone_a_figure_enlarges_on_a_tap(page):
    page.set_viewport_size(PHONE)
    page.goto("carry_probe.html")
    figure = page.locator("figure img").last
    assert figure.bounding_box()["width"] < PHONE["width"]
    figure.click()
    assert figure.bounding_box()["width"] > 2 * PHONE["width"]
    assert page.evaluate(LOOK)["overflow"] <= 1


def test_on_a_phone_a_table_fits_or_says_that_it_scrolls(page):
    page.set_viewport_size({"width": 320, "height": 800})
    page.goto("other_operations.html")
    page.wait_for_selector(".scrolls:visible")
    assert page.locator(".scrolls[hidden] + table").evaluate_all(FIT)
    page.set_viewport_size(PHONE)
    page.goto("layout_barrier.html")
    assert page.locator("table:has-text('layout token accuracy'):visible").evaluate_all(FIT)
