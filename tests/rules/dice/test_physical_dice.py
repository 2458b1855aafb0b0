import pytest

from rollproof import Refusal, RollInput, ScriptedDice, play


def get_error(notation, faces, **fields):
    with pytest.raises(Refusal) as raised:
        play(RollInput(notation=notation, **fields), ScriptedDice(faces))
    return raised.value


@pytest.mark.parametrize(
    ("notation", "face", "ending"),
    [
        ("d10", 0, "A d10's 0, or a tens die's 00, is 10."),
        ("d10", 50, "A tens die's 50 is 5."),
        ("d10", 55, "from 1 to 10, but got 55."),
        ("d%", 0, "00 and 0 are 100."),
        ("d2", 4, "an even roll is 2."),
        ("d3", 5, "5 is 3."),
        ("dF", -1, "minus is 1, its blank is 2, and its plus is 3."),
        ("d6", 0, "from 1 to 6, but got 0."),
    ],
)
def test_invalid_face_advice(notation, face, ending):
    (error,) = get_error(notation, [face]).errors
    assert error.message.endswith(ending)
    assert (error.field, error.needs) == (("dice", "faces", "0"), None)


@pytest.mark.parametrize("character", [None, "mira"])
def test_missing_face_names_next_die(character):
    (error,) = get_error("{1d8x,1d6x}kh", [8, 3], character=character).errors
    assert error.needs.as_output() == {"sides": 6, "purpose": "DICE", "character": character}
