"""Fixtures that run the web pages and the JavaScript verifier in a browser or in Node."""

import gzip
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from rollproof_service.transports.static.assets import load_assets
from tests.helpers import external_tools
from tests.helpers.node_process import WITHOUT_WEBCRYPTO, NodeProcess
from tests.web.browsers import launch_chromium, launch_firefox
from tests.web.page_driver import PageDriver
from tests.web.verifiers import RenderedVerdict

expect.set_options(timeout=30_000)  # An upper bound, so that a failing test terminates.


# Not session-scoped: asyncio.run fails while Playwright's event loop is running.
@pytest.fixture(scope="module")
def browser(request):
    """Yield Chromium, or each of Chromium and Firefox for a test marked `in_both_browsers`."""
    launch = launch_firefox if getattr(request, "param", None) == "firefox" else launch_chromium
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def open_page(browser, server):
    """Yield a function that opens a URL in a new browser context and returns the page.

    Teardown fails if a page logged an error or sent a request to another host.
    """
    drivers = []

    def open_page(address, **options):
        drivers.append(PageDriver(browser, server.url, address, **options))
        return drivers[-1].page

    yield open_page
    for driver in drivers:
        driver.page.context.close()
    for driver in drivers:
        assert driver.errors == []
        assert driver.hosts == {driver.host}


@pytest.fixture(scope="session")
def run_in_node(tmp_path_factory):
    """Yield `NodeProcess.run` for a process that has imported rollproof-verify.js."""
    with NodeProcess(tmp_path_factory.mktemp("node")) as process:
        yield process.run


@pytest.fixture(scope="session")
def run_without_webcrypto(tmp_path_factory):
    """Like `run_in_node`, for the npm package's verifier without WebCrypto, as on plain HTTP."""
    with NodeProcess(tmp_path_factory.mktemp("noble"), WITHOUT_WEBCRYPTO) as process:
        yield process.run


@pytest.fixture(scope="session")
def render_verdict(tmp_path_factory, server):
    """Yield a function that renders a text's verdict with the verifier page's modules in Node."""
    external_tools.find_node()
    directory = tmp_path_factory.mktemp("checker")
    (directory / "package.json").write_text('{"type": "module"}')
    for path, asset in load_assets().items():
        if path.startswith("static/"):
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(gzip.decompress(asset.gzipped))
    source = Path(__file__).with_name("drawn.js").read_bytes()
    with NodeProcess(
        directory, source, SERVER=server.url, WORKSPACE=f"{external_tools.ROOT}/"
    ) as process:
        yield partial(RenderedVerdict, process.run)
