"""Text formatting for summaries and error messages."""

from collections.abc import Iterable

from rapidfuzz import fuzz, process

MAX_QUOTE_LENGTH = 60
MAX_COMPARED_LENGTH = 128
"""Bounds the cost of fuzzy matching. It exceeds the length of any valid name."""


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return `number` and `noun`, such as "2 hits". `plural` defaults to `noun` + "s"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], conjunction: str = "and") -> str:
    """Join one or more `items` with commas and `conjunction`, as in "a, b and c"."""
    *leading, last = map(str, items)
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def labelled(label: str | None, sentence: str) -> str:
    """Return "label: sentence", or only `sentence` if `label` is empty or None."""
    return f"{label}: {sentence}" if label else sentence


def truncate_text(text: str) -> str:
    """Return `text`, cut to `MAX_QUOTE_LENGTH` characters and "..." if it is longer."""
    return text if len(text) <= MAX_QUOTE_LENGTH else text[:MAX_QUOTE_LENGTH] + "..."


def escape_unprintable(text: str) -> str:
    """Return `text` with unprintable characters escaped, for a terminal or a log."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def quote(text: str) -> str:
    """Return `text` truncated, escaped and in double quotes, for an error message."""
    return f'"{escape_unprintable(truncate_text(text))}"'


def format_path(path: Iterable[str | int]) -> str:
    """Return `path` joined with dots, each segment truncated and escaped."""
    return ".".join(escape_unprintable(truncate_text(str(step))) for step in path)


def find_closest_matches(
    word: str, candidates: Iterable[str], max_matches: int, cutoff: float = 0
) -> list[str]:
    """Return up to `max_matches` of the `candidates` most similar to `word`, ignoring case.

    `cutoff` is the minimum similarity, from 0 to 1.
    """
    normalized = {
        candidate: candidate.casefold()[:MAX_COMPARED_LENGTH] for candidate in sorted(candidates)
    }
    matches = process.extract(
        word[:MAX_COMPARED_LENGTH].casefold()[:MAX_COMPARED_LENGTH],
        normalized,
        scorer=fuzz.ratio,
        limit=max_matches,
        score_cutoff=100 * cutoff,
    )
    return [candidate for _, _, candidate in matches]
