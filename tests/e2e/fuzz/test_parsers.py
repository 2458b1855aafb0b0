"""Runs the parsers' fuzz targets under Hypothesis."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.e2e.fuzz.mutations import mutate_sample
from tests.e2e.fuzz.parsers import SAMPLES, fuzz_notation


@pytest.mark.slow
@pytest.mark.parametrize("target", SAMPLES, ids=lambda target: target.__name__)
@settings(max_examples=400)
@given(data=st.data())
def test_parser_handles_any_bytes(target, data):
    target(data.draw(mutate_sample(SAMPLES[target]) | st.binary()))


ATOMS = ["0", "7", "1000", "@a", "@b", "d6", "0d4", "2dF", "3d2!", "2d3xkh2", "d4rr1", "2d4xodl1"]
TEMPLATES = [
    *["%s+%s", "%s-%s", "%s*-%s", "(%s)[a]*(%s)", "floor(%s/%s)", "round(%s/(%s))"],
    *["min(%s,%s)", "{%s,%s}", "{%s,3,%s}dh1", "(%s)d(%s)"],
]
formulas = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(str.__mod__, st.sampled_from(TEMPLATES), st.tuples(inner, inner)),
    max_leaves=8,
)


@settings(max_examples=150)
@given(formulas)
def test_notation_handles_any_nesting(text):
    fuzz_notation(text.encode())
