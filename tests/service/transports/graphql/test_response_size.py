"""A request is charged for the states that it returns, times their aliases."""

from secrets import token_hex

import pytest

from rollproof.core import limits
from tests.helpers.oversized_requests import repeat_text
from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice
from tests.helpers.subscriptions import get_error_reason, subscribe_sse

pytestmark = pytest.mark.slow

MIB = 1024 * 1024
VALUES = [{"name": f"v{n:099}", "value": n} for n in range(limits.SHEET_VALUES)]
SHEET = "sheet { values { name value } }"
AREA_HIT = {"targets": [{"character": f"c{n}"} for n in range(limits.TARGETS)]}


def add_characters(driver, count, values=VALUES, **fields):
    combatant = {"characterClass": "FIGHTER", "level": 20}
    for number in range(count):
        character = {"id": f"c{number}", "sheet": {"values": values}, "combatant": combatant}
        driver.perform("set-character", character | fields)


@pytest.fixture(scope="module")
def driver(server):
    driver = SessionDriver(server, characters=[])
    add_characters(driver, limits.CHARACTERS)
    return driver


def post_query(driver, query, token=None, **variables):
    body = {"query": query.replace("$ID", f'"{driver.id}"'), "variables": variables}
    return driver.server.http.post(
        "/graphql", json=body, headers=build_auth_header(token or driver.owner)
    )


def test_largest_session_is_readable(driver):
    query = f"{{ session(id: $ID) {{ characters {{ {SHEET} }} entries {{ sequence }} }} }}"
    session = post_query(driver, query).json()["data"]["session"]
    assert [item["sheet"]["values"] for item in session["characters"]] == [VALUES] * 200
    assert len(session["entries"]) > 1
    assert len(driver.get_state()["characters"]) == 200


@pytest.mark.parametrize(
    "selection",
    [
        repeat_text(f"a#: session(id: $ID) {{ characters {{ {SHEET} }} }}", 15),
        f"session(id: $ID) {{ {repeat_text(f'a#: characters {{ {SHEET} }}', 15)} }}",
        f"session(id: $ID) {{ characters {{ {repeat_text(f'a#: {SHEET}', 15)} }} }}",
        f"session(id: $ID) {{ characters {{ sheet {{ values {{ {'a' * 900}: name }} }} }} }}",
        f'__type(name: "Sheet") {{ name }} session(id: $ID) {{ characters {{ {SHEET} }} }}',
    ],
    ids=["root fields", "characters", "sheets", "long alias", "Strawberry"],
)
def test_aliased_states_are_rejected(driver, selection):
    response = post_query(driver, f"{{ {selection} }}")
    assert len(response.content) < 6 * MIB
    assert get_error_reason(response.json()) == "LIMIT_EXCEEDED"


def test_batch_shares_the_budget(driver):
    query = f'{{ session(id: "{driver.id}") {{ characters {{ {SHEET} }} }} }}'
    batch = [{"query": query}] * 15
    results = driver.server.http.post(
        "/graphql", json=batch, headers=build_auth_header(driver.owner)
    ).json()
    assert ["errors" in item for item in results] == [False] + [True] * 14


def test_unselected_states_are_free(driver):
    selection = "session(id: $ID) { x: sequence y: sequence characters { id name } }"
    assert "errors" not in post_query(driver, f"{{ {repeat_text(f'a#: {selection}', 5)} }}").json()


@pytest.mark.parametrize(
    "field",
    [
        'adjustSheet(input: {character: "c1", name: $name, notation: "1d4"}, SESSION)',
        'correctCharacter(input: {character: "c1", name: $name, reason: "-"}, SESSION)',
    ],
    ids=["action", "correction"],
)
def test_aliased_payload_is_rejected_unstored(driver, field):
    sequence = driver.roll()["receipt"]["sequence"]
    field = field.replace("SESSION", "session: {id: $ID}")
    aliases = repeat_text("a#: receipt { token }", 60)
    query = f"mutation ($name: String!) {{ result: {field} {{ errors {{ code }} {aliases} }} }}"
    result = post_query(driver, query, name=VALUES[0]["name"]).json()["data"]["result"]
    assert result["errors"] == [{"code": "LIMIT_EXCEEDED"}]
    assert driver.roll()["receipt"]["sequence"] == sequence + 1


def test_repeated_mutations_are_charged_for_states(driver):
    field = "a#: resolveAreaHit(input: $hit, session: {id: $ID})"
    fields = repeat_text(f"{field} {{ errors {{ code }} characters {{ {SHEET} }} }}", 10)
    response = post_query(driver, f"mutation ($hit: AreaHitInput!) {{ {fields} }}", hit=AREA_HIT)
    assert len(response.content) < 6 * MIB
    assert response.json()["data"]["a0"]["errors"] == []


def test_throw_is_charged_for_aliases(driver):
    device = SigningDevice.create_player(driver, "Thrower", ["c0"])
    call = driver.perform("resolve-area-hit", AREA_HIT, call={"thrower": "Thrower"})["call"]
    signature = device.sign(call["commitment"], call["id"])
    field = f'throwDice(input: {{call: {call["sequence"]}}}, signature: "{signature}", SESSION)'
    field = field.replace("SESSION", "session: {id: $ID}")

    def throw_dice(alias_count):
        aliases = repeat_text(f"a#: characters {{ {SHEET} }}", alias_count)
        query = f"mutation {{ {field} {{ errors {{ code }} {aliases} }} }}"
        return post_query(driver, query, device.token).json()["data"]["throwDice"]["errors"]

    assert [throw_dice(20), throw_dice(1)] == [[{"code": "LIMIT_EXCEEDED"}], []]


def test_sealed_page_is_charged_for_states(driver):
    entries = [driver.perform("resolve-area-hit", AREA_HIT, secret=True) for _ in range(5)]
    after = entries[0]["receipt"]["sequence"] - 1
    page = driver.server.post_rest("session-entries", driver.viewer, id=driver.id, after=after)
    assert page.is_success, page.text
    assert page.json()[0]["sealed"]
    assert len(page.content) < 3 * MIB


def test_feed_is_charged_for_aliased_states(driver):
    after = driver.perform("resolve-area-hit", AREA_HIT)["receipt"]["sequence"] - 1

    def read_event(alias_count):
        aliases = repeat_text(f"a#: characters {{ {SHEET} }}", alias_count)
        query = (
            f'subscription {{ sessionEntries(id: "{driver.id}", after: {after}) {{ {aliases} }} }}'
        )
        with subscribe_sse(driver.server, driver.viewer, query) as events:
            return next(events)

    assert len(read_event(1)["data"]["sessionEntries"]["a0"]) == limits.TARGETS
    assert get_error_reason(read_event(3)) == "LIMIT_EXCEEDED"


def test_cost_ignores_hidden_states(server):
    def count_reads(values, role):
        driver = SessionDriver(server, characters=[])
        add_characters(driver, 5, values, hidden=True)
        fields = repeat_text(f"a#: session(id: $ID) {{ characters {{ {SHEET} }} }}", 100)
        data = post_query(driver, f"{{ {fields} }}", getattr(driver, role)).json()["data"]
        return sum(map(bool, data.values()))

    assert count_reads([], "viewer") == count_reads(VALUES, "viewer") > count_reads(VALUES, "owner")


def test_oversized_opening_is_not_stored(server):
    sheet = {"n" * 90: {f"v{number}": 1 for number in range(limits.SHEET_VALUES)}}
    characters = [{"id": f"c{number}", "sheet": sheet} for number in range(100)]
    owner_token = token_hex(32)
    response = server.post_rest(
        "open-session", input={"characters": characters, "ownerToken": owner_token}
    )
    assert response.json()["errors"][0]["code"] == "LIMIT_EXCEEDED"
    assert (
        server.post_ok("open-session", input={"ownerToken": owner_token})["session"]["sequence"]
        == 0
    )
