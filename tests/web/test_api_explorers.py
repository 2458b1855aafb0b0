"""GraphiQL and the REST reference."""

from playwright.sync_api import expect

from tests.web.graphiql_page import WIDE_VIEWPORT, run_example
from tests.web.page_driver import press_button


def test_graphiql_examples_run(open_page):
    page = open_page("/graphql", viewport=WIDE_VIEWPORT)
    expected_results = {
        "Cast": '"summary": "Bolt: Mira',
        "Hit": '"summary": "Belorgt',
        "Scenario": '"summary": "Tamsin',
        "Odds": '"fraction": "5/128"',
        "OpenTable": '"ownerToken": "owner_',
        "Play": '"sequence": 1',
        "Follow": '"sequence": 1',
    }
    expect(page.locator(".graphiql-tab-button")).to_have_text(list(expected_results))
    for example_name, expected in expected_results.items():
        expect(run_example(page, example_name)).to_contain_text(expected)

    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    expect(run_example(second_tab, "Play")).to_contain_text('"sequence": 2')
    expect(page.locator(".result-window")).to_contain_text('"sequence": 2')


def test_table_request_opens_in_graphiql(open_page):
    page = open_page("/", viewport=WIDE_VIEWPORT)
    press_button(page, "Open a shared table")
    expect(page.locator("#connection")).to_have_text("Live")
    with page.context.expect_page() as new_page_info:
        press_button(page, "Open in GraphiQL")
    graphiql = new_page_info.value
    graphiql.locator(".graphiql-execute-button").click()
    expect(graphiql.locator(".result-window")).to_contain_text('"summary": "Mira')
    expect(page.locator("#log > li")).to_have_count(2)
    # The table stores its list of session links. GraphiQL must not store a token.
    stored = graphiql.evaluate("({ ...localStorage })")
    assert [name for name in stored if "owner_" in stored[name]] == ["rollproof.tables"]


def test_rest_reference_executes_request(open_page):
    page = open_page("/docs")
    page.locator(".opblock-summary-control", has_text="/v1/roll-dice").click()
    page.locator("textarea.body-param__text").fill('{"input": {"notation": "2D6 + 1"}}')
    press_button(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"notation": "2d6+1"')
