"""The table behind a proxy that drops and stalls connections."""

import pytest
from playwright.sync_api import expect

from tests.helpers.blocking_proxies import run_rejecting_proxy
from tests.helpers.external_tools import wait_until
from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.helpers.redis_servers import RedisServer
from tests.helpers.servers import Server
from tests.web.browsers import in_both_browsers
from tests.web.page_driver import PausedRequests, press_button, read_copied_text, select_tab
from tests.web.table_page import (
    WebSession,
    build_character,
    choose_action,
    edit_character,
    expect_entries,
    fill_fields,
    get_card,
    get_dialog,
    get_field,
    get_log_rows,
    invite_through_dialog,
    open_table_page,
    play_action,
    submit_dialog,
)

SUBSCRIPTION_PATH, ROLL_PATH = "/graphql", "/v1/roll-dice"
ENTRIES_PATH = "/v1/session-entries"  # A page can resolve a pending action from this endpoint.
UNLIMITED = 10_000


class FaultSchedule(dict):
    """Maps each path to the faults that the proxy applies to its successive requests."""

    def inject_fault(self, fault, *paths, times=UNLIMITED):
        self.update({path: [fault] * times for path in paths})


@pytest.fixture
def network(server):
    script = FaultSchedule()
    with run_faulty_proxy(server, script=script, stall=60) as script.url:
        yield script


@pytest.fixture
def session(server):
    return WebSession(server)


def open_without_subscription(open_page, network, session):
    network.inject_fault("lost request", SUBSCRIPTION_PATH)
    page = open_table_page(open_page, session.build_link(base_url=network.url))
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    choose_action(page, action="Roll")
    return page


def submit_until_timeout(page):
    page.locator("#act").click()
    expect(page.locator("#unanswered")).to_contain_text("may or may not have happened")
    expect(page.locator("#act")).to_have_text("Waiting for an answer")


def test_action_syncs_log_without_subscription(open_page, network, session):
    page = open_without_subscription(open_page, network, session)
    session.perform("remove-character", {"character": "tamsin"})
    page.locator("#act").click()
    expect(page.locator("#tray")).to_contain_text("Mira")
    expect_entries(3, page)
    expect(get_card(page, "Tamsin")).to_have_count(0)

    network.clear()
    expect(page.locator("#connection")).to_have_text("Live")
    session.roll()
    bylines = [f"#{sequence} · Game master" for sequence in (4, 3, 1, 0)]
    expect(get_log_rows(page).locator(".byline span:not(.mark)")).to_have_text(bylines)


@in_both_browsers
@pytest.mark.parametrize("fault", ["lost request", "lost reply"])
def test_retried_action_applies_once(open_page, network, session, fault):
    page = open_without_subscription(open_page, network, session)
    network.inject_fault(fault, ROLL_PATH, ENTRIES_PATH)
    submit_until_timeout(page)
    page.locator("#act").click(force=True)
    del network[ROLL_PATH]
    press_button(page, "Send it again")
    expect(page.locator("#act")).to_have_text("Roll the dice")
    expect_entries(2, page)
    play_action(page)
    assert session.get_operations() == ["openSession", "rollDice", "rollDice"]


@pytest.mark.parametrize("fault", ["lost reply", "bad gateway"])
def test_reload_resolves_pending_action(open_page, network, session, fault):
    page = open_without_subscription(open_page, network, session)
    network.inject_fault(fault, ROLL_PATH, ENTRIES_PATH)
    submit_until_timeout(page)
    del network[ENTRIES_PATH]
    page.reload()
    expect_entries(2, page)
    expect(page.locator("#unanswered")).to_be_hidden()
    assert session.get_operations() == ["openSession", "rollDice"]


def test_lost_request_applies_once_after_reload(open_page, network, session):
    page = open_without_subscription(open_page, network, session)
    network.inject_fault("lost request", ROLL_PATH)
    submit_until_timeout(page)
    page.reload()
    expect(page.locator("#act")).to_have_text("Waiting for an answer")
    press_button(page, "Add a monster")
    fill_fields(get_dialog(page), {"Name": "Orc", "Hit Dice": "1"})
    press_button(page, "Add")
    expect(get_dialog(page)).to_contain_text("An earlier action has no answer yet")
    press_button(page, "Cancel")

    network.clear()  # The subscription reconnects, which resolves the pending action.
    expect(page.locator("#unanswered")).to_be_hidden()
    expect_entries(2, page)
    assert session.get_operations() == ["openSession", "rollDice"]


def test_rejection_after_reload_is_shown(open_page, network, session):
    page = open_without_subscription(open_page, network, session)
    network.inject_fault("lost request", ROLL_PATH)
    submit_until_timeout(page)
    page.goto(f"{network.url}/verify")  # Leave, so the page cannot retry before the reload.
    session.perform("remove-character", {"character": "mira"})
    network.clear()
    page.goto(session.build_link(base_url=network.url))
    expect(page.locator("#refusal")).to_contain_text("That character has left the table")


@in_both_browsers
def test_solo_lost_response_applies_once(open_page, network):
    page = open_table_page(open_page, network.url)
    choose_action(page, values={"Cost": 10, "Arcane skill": "No roll"})  # Always reduces a d10.
    network.inject_fault("lost reply", "/v1/resolve-cast")
    submit_until_timeout(page)
    network.clear()
    page.reload()
    expect(get_card(page, "Mira")).to_contain_text("Power Die d8")
    page.reload()
    play_action(page)
    expect_entries(2, page)


@pytest.mark.parametrize("concurrent_change", ["play", "renaming"])
def test_solo_late_response_keeps_concurrent_edit(open_page, network, concurrent_change):
    page = open_table_page(open_page, network.url)
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    choose_action(page, values={"Cost": 10, "Arcane skill": "No roll"})
    network.inject_fault("lost reply", "/v1/resolve-cast")
    submit_until_timeout(page)
    network.clear()
    if concurrent_change == "play":
        edit_character(other_tab, "Mira", {"Die now": "d4"})
        press_button(page, "Send it again")
        expect(page.locator("#refusal")).to_contain_text("Mira has changed in another tab")
        expect(get_card(page, "Mira")).to_contain_text("Power Die d4")
    else:
        edit_character(other_tab, "Mira", {"Name": "Mirabel"})
        press_button(page, "Send it again")
        expect(get_card(page, "Mirabel")).to_contain_text("Power Die d8")


def test_delayed_rejection_targets_original_actor(open_page, server):
    casters = [build_character(name, caster={"die": "D4"}) for name in ("Mira", "Corwin")]
    page = open_table_page(open_page, WebSession(server, casters).build_link())
    paused = PausedRequests(page, "/v1/resolve-cast")
    choose_action(page, values={"Cost": 30})
    page.locator("#act").click()
    choose_action(page, "Corwin")
    expect(page.locator("#act")).to_be_disabled()
    paused.wait_for_routes()
    paused.release()
    press_button(page.locator("#refusal"), "Make it a last gasp")
    expect(get_field(page, "Act as")).to_have_value("mira")
    expect(get_field(page, "Last gasp")).to_be_checked()


def test_stale_odds_failure_keeps_new_odds(open_page, session):
    page, failed_costs = open_table_page(open_page, session.build_link()), []
    expect(page.locator("#odds")).to_contain_text("%")
    page.on("requestfailed", lambda request: failed_costs.append(get_cast_cost(request)))
    paused = PausedRequests(page, "/v1/cast-odds")
    for cost in (5, 7):
        with page.expect_request(lambda request, cost=cost: get_cast_cost(request) == cost):
            choose_action(page, values={"Cost": cost})

    def abort_stale_requests():
        """Abort the paused requests for cost 5. Return True once all three attempts failed."""
        for stale_route in [
            route for route in paused.wait_for_routes() if get_cast_cost(route.request) == 5
        ]:
            paused.routes.remove(stale_route)
            stale_route.abort()
        return failed_costs.count(5) == 3

    wait_until(abort_stale_requests)
    paused.release()
    expect(page.locator(".chart li").first).to_have_text("d81/812.5%")


def get_cast_cost(request):
    return request.url.endswith("/cast-odds") and request.post_data_json["input"]["cost"]


def test_subscription_confirms_lost_response(open_page, network, session):
    page = open_table_page(open_page, session.build_link(base_url=network.url))
    choose_action(page, action="Roll")
    play_action(page)
    network.inject_fault("lost reply", ROLL_PATH)
    play_action(page)
    expect(page.locator("#act")).to_have_text("Roll the dice")
    expect(page.locator("#unanswered")).to_be_hidden()
    network.clear()
    play_action(page)
    assert session.get_operations() == ["openSession", *["rollDice"] * 3]


def test_closing_dialog_cancels_unsent_requests(open_page, network, session):
    page = open_without_subscription(open_page, network, session)
    network.inject_fault("lost reply", "/v1/set-character", ENTRIES_PATH)
    press_button(page, "Add a monster")
    fill_fields(get_dialog(page), {"Name": "Orc", "Hit Dice": "1", "How many": 5})
    press_button(page, "Add")
    expect(get_dialog(page)).to_contain_text("may or may not have happened")
    expect(get_dialog(page)).to_contain_text("does not take back what is already sent")
    submit_dialog(page, "Close")
    network.clear()
    expect(page.locator("#unanswered")).to_be_hidden()
    play_action(page)
    assert session.get_operations() == ["openSession", "setCharacter", "rollDice"]


def test_stalled_response_does_not_block(open_page, network, session):
    page = open_table_page(open_page, session.build_link(base_url=network.url))
    choose_action(page, action="Roll")
    network.inject_fault("stalled reply", ROLL_PATH, times=1)
    play_action(page)
    play_action(page)
    assert network.url.intervention_counts["stalled reply"] == 1
    assert session.get_operations() == ["openSession", "rollDice", "rollDice"]


@pytest.mark.parametrize("path", ["/v1/session", "/v1/session-entries", "/.well-known/jwks.json"])
def test_join_failure_never_starts_solo(open_page, network, session, path):
    network.inject_fault("bad gateway", path)
    page = open_page(
        session.build_link(base_url=network.url), ignore_errors="Failed to load resource"
    )
    expect(page.locator("#table-trouble")).to_contain_text("The server did not answer")
    expect(page.locator(".character")).to_have_count(0)
    network.inject_fault("lost reply", path, times=1)
    press_button(page, "Try again")
    expect(page.locator("#title")).to_have_text("The Barrow")
    expect(page.locator("#connection")).to_have_text("Live")


def test_retried_add_is_idempotent(open_page, network, session):
    page = open_without_subscription(open_page, network, session)
    network.inject_fault("lost reply", "/v1/set-character", ENTRIES_PATH)
    press_button(page, "Add a monster")
    fill_fields(get_dialog(page), {"Name": "Orc", "Hit Dice": "1", "How many": 2})
    press_button(page, "Add")
    expect(get_dialog(page)).to_contain_text("may or may not have happened")
    press_button(page, "Add")
    del network["/v1/set-character"]
    submit_dialog(page, "Send it again")
    assert [character["name"] for character in session.get_state()["characters"][4:]] == [
        "Orc 1",
        "Orc 2",
    ]


def test_reload_recovers_lost_session_creation(open_page, network):
    page = open_table_page(open_page, network.url)
    network.inject_fault("lost reply", "/v1/open-session")
    press_button(page, "Open a shared table")
    expect(page.locator("#unanswered")).to_be_visible()
    network.clear()
    page.reload()
    expect(page.locator("#subtitle")).to_have_text("You are the game master.")


def test_failed_reveal_fetch_is_retried(open_page, network, session):
    session.roll(secret=True)
    page = open_table_page(open_page, session.build_link(session.viewer, network.url))
    expect(page.locator("#connection")).to_have_text("Live")
    network.inject_fault("bad gateway", "/v1/session-entries", times=3)
    session.perform("reveal-entries", {"through": 1})
    expect(get_log_rows(page).nth(1)).to_contain_text("Revealed")
    while network["/v1/session-entries"]:
        page.wait_for_timeout(50)
    session.roll()
    expect(get_log_rows(page).nth(2)).to_contain_text("Rolled 1d20")


def test_stale_response_keeps_later_reveal(open_page, session):
    session.roll(secret=True)
    session.roll(secret=True)
    page = open_table_page(open_page, session.build_link(session.viewer))
    expect(page.locator("#connection")).to_have_text("Live")
    paused = PausedRequests(page, ENTRIES_PATH)
    session.perform("reveal-entries", {"through": 1})
    delayed_route = paused.wait_for_routes().pop(0)
    stale_response = delayed_route.fetch()
    session.perform("reveal-entries", {"through": 2})
    expect_entries(5, page)
    paused.release()
    delayed_route.fulfill(response=stale_response)
    page.wait_for_timeout(500)  # Allow time for the stale response to render, if it would.
    expect(get_log_rows(page).filter(has_text="Rolled 1d20")).to_have_count(2)


def test_log_resumes_after_restart(open_page, server):
    with Server(server.settings["data_dir"]) as restarted_server:
        session = WebSession(restarted_server)
        page = open_table_page(open_page, session.build_link(session.viewer, restarted_server.url))
        expect(page.locator("#connection")).to_have_text("Live")
        restarted_server.kill()
        expect(page.locator("#connection")).to_have_text("Reconnecting")
        session.roll(via=server)
        restarted_server.start()
        expect(page.locator("#connection")).to_have_text("Live")
        expect_entries(2, page)


def test_redis_session_survives_network_faults(open_page, tmp_path):
    key, script = "a-long-enough-secret-for-a-test", FaultSchedule()

    def enter_api_key(page, entered_key=key):
        expect(page.get_by_role("dialog")).to_contain_text("This server needs an API key")
        page.get_by_role("textbox", name="API key").fill(entered_key)
        press_button(page, "Use this key")

    with (
        RedisServer(tmp_path / "redis") as redis,
        Server(tmp_path, redis_url=redis.url, api_keys=f"club:{key}") as protected_server,
        run_faulty_proxy(protected_server, script=script, stall=1) as url,
    ):
        game_master = open_page(url, ignore_errors="Failed to load resource")
        enter_api_key(game_master, "wrong")
        expect(game_master.get_by_role("dialog")).to_contain_text("did not accept")
        enter_api_key(game_master)
        script["/v1/open-session"] = ["cut reply"]
        script["/v1/invite-player"] = ["lost reply", "bad gateway"]
        press_button(game_master, "Open a shared table")
        player = open_page(
            invite_through_dialog(game_master, "Fighter player", "Belorgt"),
            ignore_errors="Failed to load",
        )
        enter_api_key(player)
        expect(player.locator("#connection")).to_have_text("Live")

        faults = ["lost request", "late request", "lost reply", "cut reply", "stalled reply"]
        script[ROLL_PATH] = [step for fault in faults * 2 for step in (fault, None)]
        script[SUBSCRIPTION_PATH] = ["lost feed", None, "cut event", None, "stalled feed"]
        for page in (game_master, player):
            choose_action(page, action="Roll")
        for turn in range(5):
            for page in (game_master, player):
                page.locator("#act").click()
            expect_entries(4 + 2 * turn, game_master, player)
            for page in (game_master, player):
                expect(page.locator("#action")).not_to_have_attribute("aria-busy", "true")
        assert url.intervention_counts.keys() >= {*faults, "lost feed", "cut event", "stalled feed"}
        press_button(game_master, "Close the table")
        submit_dialog(game_master, "Close it")
        expect_entries(13, game_master, player)
        expect(player.locator("#log").get_by_text("Belorgt")).to_have_count(5)
        assert key not in game_master.url + game_master.content()


def test_copied_command_includes_masked_key(open_page, tmp_path):
    key = "a-long-enough-secret-for-a-test"
    with Server(tmp_path, api_keys=f"club:{key}") as protected_server:
        page = open_page(protected_server.url, ignore_errors="Failed to load resource")
        page.get_by_role("textbox", name="API key").fill(key)
        press_button(page, "Use this key")
        play_action(page)
        select_tab(page, "curl")
        assert f"X-API-Key: {key}" in read_copied_text(page, "Copy command")
        assert key not in page.content()


def test_link_survives_wrong_data_directory(open_page, tmp_path):
    with Server(tmp_path, data_dir=tmp_path / "right") as server:
        session = WebSession(server)
        page = open_table_page(open_page, session.build_link(base_url=server.url))
        expect(page.locator("#connection")).to_have_text("Live")
        server.stop()
        (tmp_path / "right").rename(tmp_path / "away")
        server.start()
        expect(page.locator("#connection")).to_have_text("Disconnected")
        page.goto(server.url)
        link = page.locator("#known-tables").get_by_role("link", name="The Barrow")
        assert session.owner in link.get_attribute("href")


def test_rejected_attempts_are_shown(open_page, session):
    with run_rejecting_proxy(session, "filler", 2) as url:
        page = open_table_page(open_page, session.build_link(base_url=url))
        choose_action(page, action="Roll")
        page.locator("#act").click()
        expect(page.locator("#log")).to_contain_text("Turned away 2 times first")
