"""The browser test helpers detect the failures that other tests rely on, in each browser."""

import pytest
from playwright.sync_api import expect

from tests.helpers.external_tools import wait_until
from tests.web.accessibility import find_serious_violations
from tests.web.browsers import LAN_HOST, in_both_browsers
from tests.web.page_driver import PageDriver, fill_form

pytestmark = in_both_browsers

INSERT_VIOLATIONS_SCRIPT = """() => {
  const [button, faint] = ["button", "p"].map((tag) => document.createElement(tag));
  Object.assign(button, { id: "nameless" });
  Object.assign(faint, { id: "faint", textContent: "Hard to read" });
  Object.assign(faint.style, { color: "#bbb", background: "#fff" });
  document.body.replaceChildren(button, faint);
}"""


@pytest.fixture
def driver(browser, server):
    """Yield a `PageDriver` whose recorded errors are not asserted at teardown."""
    page_driver = PageDriver(browser, server.url, "/healthz", ignore_errors="favicon|404|expected")
    with page_driver.page.context:
        yield page_driver


def test_axe_reports_violations_under_csp(open_page):
    page = open_page("/verify")
    page.evaluate(INSERT_VIOLATIONS_SCRIPT)
    # The page also lacks a main landmark, but that violation is only moderate.
    name_violation, contrast_violation = find_serious_violations(page)
    assert name_violation.startswith("button-name at #nameless: ")
    assert contrast_violation.startswith("color-contrast at #faint: ")
    assert "4.5:1" in contrast_violation

    page.evaluate("nameless.textContent = 'Roll'; faint.style.color = '#000'")
    assert find_serious_violations(page) == []


def test_records_errors_unless_ignored(driver):
    driver.page.evaluate("""() => {
      console.error("expected");
      console.error("logged");
      Promise.reject(new Error("rejected"));
      setTimeout(() => { throw new Error("thrown"); });
    }""")
    wait_until(lambda: driver.page.evaluate("true") and len(driver.errors) >= 3)
    assert sorted(driver.errors) == ["logged", "rejected", "thrown"]


def test_records_insecure_lan_host(driver, server):
    driver.page.goto(f"http://{LAN_HOST}:{server.port}/healthz")
    assert driver.hosts == {driver.host, f"{LAN_HOST}:{server.port}"}
    assert driver.page.evaluate("isSecureContext") is False


def test_fill_form_replaces_number(driver):
    driver.page.evaluate("""() => document.body.append(
      Object.assign(document.createElement("input"), { type: "number", name: "cost", value: 25 })
    )""")
    fill_form(driver.page, cost=4)
    expect(driver.page.locator("input")).to_have_value("4")
