"""A roll is not committed if the server has seen other signatures under the same commitment."""

import pytest

from rollproof import Refusal, RollInput


def play_rejected_roll(session, request_id):
    with pytest.raises(Refusal):
        session.play(RollInput, notation="d20", character="unknown", request_id=request_id)


@pytest.mark.parametrize(
    ("rejected_ids", "request_id", "expected_count"),
    [
        (["r3"], "r4", 1),
        (["r3"], None, 1),
        ([None], "r4", 1),
        ([None, "r3"], None, 1),
        (["r2", "r3", "r3"], "r4", 2),
        (["r3"], "r3", 0),
        ([None, None], None, 0),
    ],
)
def test_other_rejected_ids_are_counted(client, rejected_ids, request_id, expected_count):
    session = client.open()
    for rejected_id in rejected_ids:
        play_rejected_roll(session, rejected_id)
    entry = session.play(RollInput, notation="d20", request_id=request_id)
    assert (entry.committed, entry.turned_away) == (expected_count == 0, expected_count)
    assert ("could not pick" in " ".join(entry.proved)) is entry.committed
    assert session.play(RollInput, notation="d20").committed


def test_retries_report_original_count(client):
    session = client.open()
    session.play(RollInput, notation="d20", request_id="r1")
    play_rejected_roll(session, "r2")
    entries = [
        session.play(RollInput, notation="d20", request_id=request_id)
        for request_id in ("r1", "r3", "r3")
    ]
    assert [entry.turned_away for entry in entries] == [0, 1, 1]
