"""Random byte-level edits of valid parser inputs."""

from hypothesis import strategies as st

FRAGMENTS = [
    *'"{}[]:,-+d!%09 \n()*/@#x<=',
    "null",
    "true",
    "1e9",
    "0.5",
    "\\ud800",
    "kh",
    "rr",
    "round(",
    "²",
    '"x":',
    "9" * 30,
]


@st.composite
def mutate_sample(draw, samples):
    """Draw one of `samples`, with up to three short spans replaced."""
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(data)))
        fragment = draw(st.sampled_from(FRAGMENTS).map(str.encode) | st.binary(max_size=3))
        data = data[:start] + fragment + data[start + draw(st.integers(0, 3)) :]
    return data
