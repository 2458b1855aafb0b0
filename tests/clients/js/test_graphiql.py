"""An API key that is typed in one of GraphiQL's tabs applies to the others."""

import json

import pytest
from playwright.sync_api import expect

from tests.helpers.servers import Server
from tests.web.conftest import browser  # noqa: F401
from tests.web.graphiql_page import WIDE_VIEWPORT, run_example


@pytest.mark.slow
@pytest.mark.parametrize("header", ["X-API-Key", "x-api-key"])
def test_api_key_is_shared_between_tabs(browser, tmp_path, header):  # noqa: F811
    def run_with_key(key):
        page.get_by_role("button", name="Headers", exact=True).click()
        editor = page.locator(".graphiql-editor-tool .graphiql-editor:not(.hidden) .CodeMirror")
        editor.evaluate(
            "(element, text) => element.CodeMirror.setValue(text)", json.dumps({header: key})
        )
        page.locator(".graphiql-execute-button").click()
        return page.locator(".result-window")

    with (
        Server(tmp_path, api_keys="vtt:open-sesame") as server,
        browser.new_context(viewport=WIDE_VIEWPORT) as context,
    ):
        page = context.new_page()
        page.goto(f"{server.url}/graphql")
        expect(run_example(page, "Cast")).to_contain_text("UNAUTHENTICATED")
        expect(run_with_key("open-sesame")).to_contain_text('"summary": "Bolt: Mira')
        expect(run_example(page, "Hit")).to_contain_text('"summary": "Belorgt')

        expect(run_with_key("mistyped")).to_contain_text("UNAUTHENTICATED")
        expect(run_example(page, "OpenTable")).to_contain_text('"ownerToken": "owner_')
        expect(run_example(page, "Follow")).to_contain_text('"sequence": 0')

        page.reload()
        expect(run_example(page, "Odds")).to_contain_text('"fraction": "5/128"')
        assert "open-sesame" not in page.evaluate("JSON.stringify(localStorage)")
