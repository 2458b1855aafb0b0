"""The stored-sessions gauge, and the cost limit on long formulas."""

from tests.helpers.oversized_requests import repeat_text
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver


def test_gauge_counts_stored_sessions(tmp_path):
    with Server(tmp_path) as server:
        assert "\nrollproof_stored_sessions 0.0\n" in server.http.get("/metrics").text
        _, _, deleted = SessionDriver(server), SessionDriver(server), SessionDriver(server)
        deleted.perform("delete-session")
        assert "\nrollproof_stored_sessions 2.0\n" in server.http.get("/metrics").text


def test_formula_cost_precedes_parsing(server):
    def get_error_codes(notation):
        rolls = repeat_text(
            f'a#: rollDice(input: {{notation: "{notation}"}}) {{ errors {{ code }} }}', 100
        )
        responses = server.post_graphql(f"mutation {{ {rolls} }}")["data"].values()
        return [
            response["errors"][0]["code"] if response["errors"] else None for response in responses
        ]

    assert get_error_codes("2d6+#") == [None] * 100
    for suffix, expected_code in (("#", None), ("#?", "INVALID_INPUT")):
        codes = get_error_codes("1d6" + "+(1)" * 60 + "+" + suffix)
        assert (codes[:20], codes[40:]) == ([expected_code] * 20, ["LIMIT_EXCEEDED"] * 60)
