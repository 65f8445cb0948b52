"""The report in Firefox. Playwright cannot drive an ordinary one, so Mozilla's own client does."""

import os
import shutil
import socket

import pytest

from tests.report.pages import ADDRESSES, KINDS_OF_DATA

_CONTENTS = """async (addresses) => {
    const contents = [], errors = [];
    addEventListener("error", (event) => errors.push(event.message));
    for (const address of addresses) {
        await new Promise((resolve) => {
            addEventListener("hashchange", resolve, { once: true });
            location.hash = address;
        });
        const parts = document.querySelectorAll("section.shown :is(h1, h2, tr, .drawing image)");
        contents.push([...parts].map((each) => each.textContent));
    }
    return { contents, errors };
}"""
_SEARCH = """async () => {
    const box = document.getElementById("search");
    while (box.disabled) await new Promise((resolve) => setTimeout(resolve, 20));
    box.value = "g020 g021";
    box.dispatchEvent(new Event("input"));
    return document.getElementById("suggestions").textContent;
}"""


@pytest.fixture
def firefox(tmp_path):
    if (path := shutil.which("firefox")) is None:
        assert not os.environ.get("CI"), "Firefox is missing"
        pytest.skip("needs Firefox")
    from marionette_driver.marionette import Marionette

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    places = {"workspace": str(tmp_path), "gecko_log": str(tmp_path / "firefox.log")}
    driver = Marionette(port=port, app="fxdesktop", bin=path, headless=True, **places)
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


@pytest.mark.filterwarnings("ignore:.*telnetlib:DeprecationWarning")
def test_every_kind_of_page_says_the_same_as_in_chromium(firefox, open_report, request):
    def in_firefox(function, argument=None):
        script = f"return ({function})(arguments[0])"
        return firefox.execute_script(script, [argument], sandbox=None)

    for case in KINDS_OF_DATA:
        path = request.getfixturevalue(case).run.report.path
        chromium = open_report(path, "#methods")
        firefox.navigate(path.as_uri() + "#methods")
        assert in_firefox(_SEARCH) == "What these 2 genes sharelist", case
        addresses = chromium.evaluate(ADDRESSES)
        found = in_firefox(_CONTENTS, addresses)
        assert found == chromium.evaluate(_CONTENTS, addresses), case
        assert all(found["contents"]) and not found["errors"], case
