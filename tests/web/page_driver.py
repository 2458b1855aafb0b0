"""A page wrapper that records errors and requested hosts, and generic page interactions."""

import re
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import expect

from tests.helpers.external_tools import wait_until
from tests.web.browsers import LAN_HOST, is_firefox

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 360, "height": 740}


class PageDriver:
    """Opens `address` in a new browser context, and records errors and requested hosts.

    `ignore_errors` is a regex for errors that the browser logs when a test injects a failure.
    `lan` loads the page from an insecure origin, and `script` runs before the page's scripts.
    """

    def __init__(
        self, browser, base_url, address, *, lan=False, ignore_errors=None, script=None, **options
    ):
        url = urljoin(base_url, address)
        url = url.replace("127.0.0.1", LAN_HOST, 1) if lan else url
        self.host, self.hosts, self.errors = urlsplit(url).netloc, set(), []
        self.ignore_errors, self.is_firefox = ignore_errors, is_firefox(browser)
        assert not (self.is_firefox and "color_scheme" in options), "Firefox ignores color_scheme"

        context = browser.new_context(reduced_motion="reduce", **options)
        context.on("request", self.record_host)
        context.on("page", lambda page: page.on("websocket", self.record_host))
        context.on("console", self.record_console_error)
        context.on("weberror", self.record_uncaught_error)
        if script:
            context.add_init_script(script)
        self.page = context.new_page()
        self.page.goto(url)

    def record_host(self, request):
        if not request.url.startswith(("data:", "blob:")):
            self.hosts.add(urlsplit(request.url).netloc)

    def record_console_error(self, message):
        if message.type == "error" and not self.is_ignored(message.text):
            self.errors.append(message.text)

    def record_uncaught_error(self, web_error):
        # Firefox reports its own errors, such as a broken socket, as uncaught page errors.
        if not (self.is_firefox and self.is_ignored(web_error.error.message)):
            self.errors.append(web_error.error.message)

    def is_ignored(self, text):
        return self.ignore_errors and re.search(self.ignore_errors, text)


class PausedRequests:
    """Intercepts `page`'s requests to `path` and pauses them until `release` is called."""

    def __init__(self, page, path):
        self.page, self.routes, self.is_paused = page, [], True
        page.route(f"**{path}", self.handle_route)

    def handle_route(self, route):
        if self.is_paused:
            self.routes.append(route)
        else:
            route.fallback()

    def wait_for_routes(self):
        """Wait until a request is paused, and return the routes of all paused requests."""
        # Playwright's sync API dispatches route handlers only during a call, hence `evaluate`.
        return wait_until(lambda: self.page.evaluate("true") and self.routes)

    def release(self):
        """Complete the paused requests in order, and stop pausing new ones."""
        self.is_paused = False
        for route in self.routes:
            route.fulfill(response=route.fetch())


def select_tab(page, tab_name):
    page.get_by_role("radio", name=re.compile(f"^{tab_name}")).check()


def press_button(page, button_name):
    page.get_by_role("button", name=button_name, exact=True).click()


def fill_form(page, **fields):
    """Set the last visible control with each `name` attribute in `fields` to its value."""
    for name, value in fields.items():
        field = page.locator(f"[name={name}]").filter(visible=True).last
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            if field.get_attribute("type") == "number" and is_firefox(page.context.browser):
                field.clear()  # Otherwise Playwright appends to the current value.
            field.fill(str(value))


def follow_link(page, link_name):
    """Click a link that opens a new tab, and return the new page."""
    with page.context.expect_page() as new_page_info:
        page.get_by_role("link", name=link_name, exact=True).first.click()
    return new_page_info.value


def read_copied_text(page, button_name):
    """Click a copy button and return the copied text. Pasting it avoids the clipboard API."""
    press_button(page, button_name)
    expect(page.get_by_role("button", name=button_name)).to_have_text("Copied")
    field = page.evaluate_handle("document.body.appendChild(document.createElement('textarea'))")
    field.as_element().press("ControlOrMeta+v")
    return field.evaluate("field => (field.remove(), field.value)")


def fits_viewport(page):
    """Return True if `page` has no horizontal overflow."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
