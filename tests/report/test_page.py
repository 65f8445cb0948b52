"""The report in a browser."""

import io
import re
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import coexa
from tests.report.cases import DANGEROUS


@pytest.fixture
def page(browser, hostile):
    """Any console message, error or request other than for the page fails the test."""
    page, problems, address = browser.new_page(), [], hostile.run.report.path.as_uri()
    page.set_default_timeout(20_000)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    own = (address, "data:", "blob:")
    page.on("request", lambda asked: asked.url.startswith(own) or problems.append(asked.url))
    page.goto(address)
    page.wait_for_selector("#search:enabled")
    yield page
    assert page.evaluate("window.hacked") is None
    page.close()
    assert problems == []


def heading(page, text):
    page.locator("section.shown h1").get_by_text(text, exact=True).wait_for()


def search(page, text, found=None):
    page.fill("#search", text)
    page.press("#search", "Enter")
    heading(page, found or text)


def shown(scope):
    """The table inside `scope`, as text."""
    table = scope.locator("table")
    table.wait_for()
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    titles, *rows = table.locator("tr").evaluate_all(cells)
    return pd.DataFrame(rows, columns=titles)


def saved(page, button):
    with page.expect_download() as started:
        button.click()
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_it_opens_on_the_findings_and_every_section_shows(page, hostile):
    heading(page, "Findings")
    assert page.title().startswith(DANGEROUS[0])
    headlines = page.locator(".card strong").all_text_contents()
    assert headlines == [finding.headline for finding in hostile.run.report.findings]
    for section in ("Network", "Modules", "Metagenes", "Terms", "Data", "Methods"):
        page.click(f"nav >> text={section}")
        heading(page, section)
    text = page.text_content("#methods")
    assert all(
        words in text for words in ("seed 0", "coexa 0.", "BMC Genomics 13:237", "terms.tsv")
    )
    decode = """all => Promise.all(all.map(
        image => (image.loading = "eager", image.decode().then(() => image.naturalWidth))))"""
    widths = page.locator("figure img").evaluate_all(decode)
    assert len(widths) == len(hostile.run.report.figures) / 2
    assert min(widths) > 300


def test_a_genes_partners_and_evidence_are_the_networks(page, hostile):
    gene = DANGEROUS[1]  # has a missing value
    search(page, gene)
    for name in ("main", "mutual-rank"):
        page.select_option("select[aria-label=Network]", name)
        edges = coexa.Network.load(hostile.run.study, name).edges.astype(
            {"gene_a": str, "gene_b": str}
        )
        own = edges[(edges["gene_a"] == gene) | (edges["gene_b"] == gene)]
        own = own.set_index(own["gene_a"].where(own["gene_a"] != gene, own["gene_b"]))
        listing = page.locator("[data-table$=partners]")
        listing.locator("tbody tr").last.scroll_into_view_if_needed()  # which brings more rows
        listing.locator("tbody tr").nth(len(own) - 1).wait_for()
        partners = shown(listing).set_index("Partner")
        assert sorted(partners.index) == sorted(own.index)
        np.testing.assert_allclose(
            partners["Score"].astype(float), own["score"][partners.index], atol=6e-4
        )

        listing.locator("tbody tr").nth(3).locator("td").nth(1).click()
        evidence = shown(page.locator("#evidence")).set_index("Experiment")
        pair = hostile.values.loc[[gene, partners.index[3]]].T
        assert sorted(evidence.index) == sorted(set(hostile.experiments))
        for experiment, row in evidence.iterrows():
            both = pair[hostile.experiments == experiment].dropna()
            assert int(row["Samples"]) == len(both)
            assert float(row["Pearson's r"]) == pytest.approx(both.corr().iloc[0, 1], abs=0.0051)
        assert (evidence["Significant"] == "yes").sum() == own["significant"][partners.index[3]]


def test_clicking_a_node_goes_to_its_gene(page):
    search(page, " G020 ", "g020")
    graph = page.locator(".graph > div").first
    name, position = graph.evaluate(
        "e => [e.cy.$('#n2').data('name'), e.cy.$('#n2').renderedPosition()]"
    )
    graph.click(position=position)
    heading(page, name)
    page.go_back()
    heading(page, "g020")


def test_search_suggests_and_explains(page, hostile):
    page.fill("#search", "g01")
    assert page.locator("#suggestions span").all_text_contents() == [f"g01{n}" for n in range(10)]
    page.press("#search", "ArrowDown")
    page.press("#search", "Enter")
    heading(page, "g011")
    search(page, "g012.2", "g012")
    search(page, "g149")
    assert "expressed in fewer than" in page.text_content("#detail")
    page.fill("#search", "no such gene")
    assert "Nothing" in page.text_content("#suggestions")
    for address in ("#gene/none", "#module/1/1", "#%E0"):
        page.evaluate("hash => location.hash = hash", address)
        heading(page, "This report has no such page")


def test_tables_sort_filter_and_save(page, hostile):
    page.click("nav >> text=Network")
    genes = page.locator("[data-table=genes]")
    degrees = coexa.Modules.load(hostile.run.study).nodes.set_index("gene")["degree"]
    for expected in (sorted(degrees[degrees > 0])[::-1], sorted(degrees[degrees > 0])):
        genes.get_by_role("button", name="Edges in main").click()
        assert shown(genes)["Edges in main"].astype(int).tolist() == expected[:60]
    genes.get_by_label("Filter").fill("sum( script")
    assert shown(genes)["Gene"].tolist() == ["=SUM(A1)"]
    _, content = saved(page, genes.get_by_role("button", name="Save as TSV"))
    assert pd.read_csv(io.BytesIO(content), sep="\t")["Gene"].tolist() == ["'=SUM(A1)"]

    page.click("nav >> text=Modules")
    modules = page.locator("[data-table=modules]")
    modules.get_by_label("Cutoff").select_option("All cutoffs")
    assert len(shown(modules)) == len(coexa.Modules.load(hostile.run.study).summary)


def test_dangerous_names_stay_text_on_every_kind_of_page(page, hostile):
    for gene in DANGEROUS:
        search(page, gene)
    page.click("#detail .chips a")
    members = page.locator("[data-table^=module-][data-table$=genes]")
    assert set(DANGEROUS) <= set(shown(members)["Gene"])
    page.click("[data-table$=terms] tbody a")
    heading(page, hostile.terms[0])
    assert set(DANGEROUS) <= set(shown(page.locator("#detail [data-table$=genes]"))["Gene"])
    page.click("#detail tbody a >> text=/^M\\d$/")
    heading(page, re.compile("^Metagene M"))
    assert DANGEROUS[0] in page.text_content("[data-chart$=activity]")
    page.click("nav >> text=Data")
    experiments = shown(page.locator("[data-table=experiments]"))
    assert sorted(experiments["Experiment"]) == sorted(set(hostile.experiments))
    weights = coexa.Network.load(hostile.run.study).experiments["weight"]
    np.testing.assert_allclose(experiments["Weight"].astype(float), weights, atol=0.006)


def test_graphs_and_figures_are_saved_as_svg_and_png(page):
    page.evaluate("hash => location.hash = hash", f"#gene/{quote('../../up', safe='')}")
    name, content = saved(page, page.locator(".graph").get_by_role("button", name="SVG"))
    assert not re.search(r"/|\.\.", name)
    assert "=SUM(A1)" in ElementTree.fromstring(content).itertext()
    _, content = saved(page, page.locator("[data-chart]").get_by_role("button", name="PNG"))
    assert np.asarray(Image.open(io.BytesIO(content))).std() > 10
    page.click("nav >> text=Data")
    name, content = saved(
        page, page.locator("#figure-experiments").get_by_role("button", name="PNG")
    )
    assert (name, Image.open(io.BytesIO(content)).width) == (
        "experiments.png",
        pytest.approx(2160, abs=2),
    )
