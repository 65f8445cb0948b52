"""Reading and working the report in a browser."""

import pandas as pd

# The fixtures of a compendium, one experiment, noise and single cells.
KINDS_OF_DATA = ("hostile", "with_traits", "noise", "cells")
# One page of every kind.
ADDRESSES = """() => [
    ...[...document.querySelectorAll("nav a")].map((tab) => tab.hash),
    "#gene/g020", "#genes/g020/g021/g022", ...study.samples.slice(0, 1).map(sampleAddress),
    ...[study.modules[0], study.metagenes[0]].flatMap((set) => set?.address ?? []),
    ...study.terms.slice(0, 1).map(termAddress), ...(study.modules.length ? ["#levels"] : []),
]"""


def heading(page, text):
    page.locator("section.shown h1").get_by_text(text, exact=True).wait_for()


def search(page, text, found=None):
    page.fill("#search", text)
    page.press("#search", "Enter")
    heading(page, found or text)


def visit(page, address):
    page.evaluate(
        """hash => location.hash === hash || new Promise((resolve) => {
            addEventListener("hashchange", resolve, { once: true });
            location.hash = hash;
        }).then(() => true)""",
        address,
    )


def shown(scope):
    """The whole table inside `scope`, as text."""
    read = """element => {
        const more = element.querySelector(".scroll + .tools button");
        while (!more.hidden) more.click();
        const rows = [...element.querySelectorAll("tr")];
        return rows.map((row) => [...row.cells].map((cell) => cell.textContent));
    }"""
    titles, *rows = scope.evaluate(read)
    return pd.DataFrame(rows, columns=titles)


def table(page, ending):
    return page.locator(f'section.shown [data-table$="{ending}"]')


def saved(page, button):
    with page.expect_download() as started:
        button.click()
    return started.value.suggested_filename, started.value.path().read_bytes()
