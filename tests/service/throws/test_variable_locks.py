"""No player can void an open call by changing a sheet value that it reads."""

import pytest

from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice

CHARACTERS = [{"id": name, "sheet": {"hp": 12, "dex": 3}} for name in ("bryn", "cole")]


@pytest.mark.parametrize("secret", [False, True])
@pytest.mark.parametrize(("notation", "change"), [("d20+@dex", "1000"), ("(@dex)d6", "-4")])
def test_other_player_cannot_void_call(server, secret, notation, change):
    session = SessionDriver(server, characters=CHARACTERS)
    ada = SigningDevice.create_player(session, "Ada", ["bryn"], ["rollDice"])
    bo = session.invite("Bo", ["cole"], ["adjustSheet"], targetsAnyone=True)

    def adjust_value(character, name):
        adjustment = {"character": character, "by": "cole", "name": name, "notation": change}
        return session.send("adjust-sheet", adjustment, token=bo)

    roll = {"character": "bryn", "notation": notation}
    call = ada.receive_call("roll-dice", roll, ask=True, secret=secret)
    read, unread = adjust_value("bryn", "dex"), adjust_value("cole", "hp")
    ada.throw(call)
    entries = server.post_ok("session-entries", session.owner, id=session.id)
    assert entries[-1]["operation"] == "rollDice"
    assert get_rest_error(read) == (403, "FORBIDDEN")
    if secret:
        assert unread.json()["errors"] == read.json()["errors"]
    else:
        assert unread.status_code == 200
    assert adjust_value("bryn", "dex").status_code == 200
    session.verify_log()
