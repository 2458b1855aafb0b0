"""The verification report, and the problems that it lists."""

from collections.abc import Sequence
from typing import NamedTuple

from rollproof.core.models import Model, OpenEnum


class Check(OpenEnum):
    """A check that a receipt or a log can fail. Later releases may add values."""

    FORMAT = "FORMAT"
    SIGNATURE = "SIGNATURE"
    VERSION = "VERSION"
    DICE = "DICE"
    REPLAY = "REPLAY"
    COMMITMENT = "COMMITMENT"
    REQUEST_ID = "REQUEST_ID"
    SESSION = "SESSION"
    SEQUENCE = "SEQUENCE"
    CHAIN = "CHAIN"
    STATE = "STATE"
    SOURCE = "SOURCE"
    HELD = "HELD"
    DISCLOSURE = "DISCLOSURE"
    ANSWER = "ANSWER"
    THROW = "THROW"


class Cause(OpenEnum):
    """Why a check failed, where that is no sign of cheating. Later releases may add values."""

    UNKNOWN_KEY = "UNKNOWN_KEY"
    UNKNOWN_VERSION = "UNKNOWN_VERSION"
    NO_SESSION = "NO_SESSION"
    UNRELATED = "UNRELATED"
    NO_SUCH_KEY = "NO_SUCH_KEY"


class Problem(NamedTuple):
    """A failed check. `entry` is the index of the failing entry in a log."""

    check: Check
    detail: str
    cause: Cause | None = None
    entry: int | None = None


class VerificationError(Exception):
    """A failed check after which verification cannot continue."""

    def __init__(self, check: Check, detail: str, cause: Cause | None = None) -> None:
        super().__init__(check, detail)
        self.problem = Problem(check, detail, cause)


class ProblemCode(Model):
    """A problem in machine-readable form."""

    check: Check
    """The check that failed."""
    cause: Cause | None
    """Why, if that is no sign of cheating."""
    entry: int | None
    """In a log, the index of the entry that failed."""


class Verification(Model):
    """The verification report for a receipt or a log."""

    valid: bool
    """Whether every check passed."""
    problems: tuple[str, ...]
    """What is wrong. Each begins with the name of its check."""
    failed: tuple[Check, ...]
    """The checks that failed."""
    proved: tuple[str, ...]
    """What is proved, as sentences. Empty unless `valid`."""
    not_proved: tuple[str, ...]
    """What is not proved, although `valid`."""
    summary: str | None = None
    """What happened, if `valid`: rebuilt by the replay, or a sealed entry's notice."""
    codes: tuple[ProblemCode, ...] = ()
    """The `problems` as codes, in the same order."""


def build_verification(
    problems: Sequence[Problem],
    proved: Sequence[str] = (),
    not_proved: Sequence[str] = (),
    summary: str | None = None,
) -> Verification:
    """Return the report. With `problems`, it omits `proved`, `not_proved` and `summary`."""
    return Verification(
        valid=not problems,
        problems=tuple(map(_format_problem, problems)),
        codes=tuple(ProblemCode(check=p.check, cause=p.cause, entry=p.entry) for p in problems),
        failed=tuple(dict.fromkeys(problem.check for problem in problems)),
        proved=() if problems else tuple(proved),
        not_proved=() if problems else tuple(not_proved),
        summary=None if problems else summary,
    )


def _format_problem(problem: Problem) -> str:
    entry_prefix = "" if problem.entry is None else f"Entry {problem.entry}: "
    return f"{problem.check.lower().replace('_', ' ')}: {entry_prefix}{problem.detail}"
