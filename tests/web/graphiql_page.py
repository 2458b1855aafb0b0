"""Page interactions for the tests of GraphiQL."""

import re

from playwright.sync_api import expect

WIDE_VIEWPORT = {"width": 1400, "height": 900}


def run_example(page, example_name):
    """Execute the query in the tab `example_name`, and return the result pane's locator."""
    page.locator(".graphiql-tab-button").get_by_text(example_name, exact=True).click()
    heading = re.compile(rf"(query|mutation|subscription) {example_name}\b")
    expect(page.locator(".graphiql-query-editor")).to_contain_text(heading)
    page.locator(".graphiql-execute-button").click()
    return page.locator(".result-window")
