"""Every kind of page on a phone, by keyboard, and under axe-core's accessibility rules."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.report.pages import ADDRESSES, KINDS_OF_DATA, heading, table, visit

_SMALLEST_TEXT = """() => Math.min(99, ...[...document.querySelectorAll("section.shown svg text")]
    .map((text) => 11 * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""
_SCROLL_TRAPS = """() => [...document.querySelectorAll("section.shown *")].filter((each) => {
    const { touchAction, overflowY } = getComputedStyle(each);
    const scrolls = overflowY === "auto" && each.scrollHeight > each.clientHeight + 1;
    return scrolls || touchAction === "none";
}).length"""


@pytest.mark.parametrize("case", KINDS_OF_DATA)
def test_every_page_fits_a_phone(open_report, request, case):
    page = open_report(request.getfixturevalue(case).run.report.path, on_phone=True)
    assert page.locator("header").bounding_box()["height"] < 100
    for address in page.evaluate(ADDRESSES):
        visit(page, address)
        assert page.evaluate("document.documentElement.scrollWidth") == 390, address
        assert page.evaluate(_SMALLEST_TEXT) > 10, address
        assert page.evaluate(_SCROLL_TRAPS) == 0, address
        for image in page.locator("section.shown figure img").all():
            assert image.bounding_box()["width"] > 0.7 * int(image.get_attribute("width"))


@pytest.mark.parametrize("on_phone", [False, True])
@pytest.mark.parametrize("case", KINDS_OF_DATA)
def test_axe_finds_nothing_serious(open_report, request, case, on_phone):
    page = open_report(request.getfixturevalue(case).run.report.path, on_phone=on_phone)
    page.evaluate(Axe().axe_script)
    # Preloading would ask for the page's style sheets, which its security policy forbids.
    check = """async () => {
        const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
        return violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
            .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    }"""
    for address in page.evaluate(ADDRESSES):
        visit(page, address)
        assert page.evaluate(check) == [], address
    page.fill("#search", "g0")
    assert page.evaluate(check) == []
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert page.evaluate(check) == ["button-name: <button></button>"]


def test_touch_chooses_a_row_a_sample_and_a_gene(open_report, with_traits):
    page = open_report(with_traits.run.report.path, "#gene/HSP1", on_phone=True)
    row = table(page, "partners").locator("tbody tr").nth(2)
    row.locator("td.number").first.tap()
    assert page.text_content("#evidence h2").endswith(row.locator("a").nth(1).text_content())
    page.locator("[data-chart] svg").tap(position={"x": 150, "y": 60})
    assert page.locator("[data-chart] p a").text_content().startswith("plant")
    node = page.locator(".graph a").nth(1)
    name = node.get_attribute("aria-label")
    node.tap()
    heading(page, name)


def tab_to(page, selector):
    for _ in range(300):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"Tab never reaches {selector}")


@pytest.mark.parametrize("case", KINDS_OF_DATA)
def test_the_keyboard_opens_every_section_and_finds_a_gene(open_report, request, case):
    page, titles = open_report(request.getfixturevalue(case).run.report.path), set()
    sections = page.eval_on_selector_all("nav a", "tabs => tabs.map((tab) => tab.hash)")
    for address in reversed(sections):
        tab_to(page, f'nav a[href="{address}"]')
        page.keyboard.press("Enter")
        page.locator(f'nav a[href="{address}"][aria-current]').wait_for()
        titles.add(page.title())
    assert len(titles) == len(sections) > 3
    tab_to(page, "#search")
    page.keyboard.type("g020")
    page.keyboard.press("Enter")
    page.locator("section.shown h1").get_by_text("g020").wait_for()


def test_the_keyboard_reaches_a_gene_its_evidence_and_its_partner(open_report, with_traits):
    page = open_report(with_traits.run.report.path)
    tab_to(page, "#search")
    page.keyboard.type("hsp1")
    page.keyboard.press("Enter")
    heading(page, "HSP1 (g000)")
    tab_to(page, "tbody tr")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    third = table(page, "partners").locator("tbody tr").nth(2).locator("a").nth(1).text_content()
    assert page.text_content("#evidence h2") == f"Evidence for HSP1 and {third}"
    tab_to(page, ".graph a:nth-of-type(2)")
    name = page.evaluate("document.activeElement.ariaLabel")
    page.keyboard.press("Enter")
    heading(page, name)
