"""What each step deducts from a request's budget, in units of about a microsecond of CPU."""

from rollproof_service import limits

ACTION = 200
DIE = 15
FORMULA_CHAR = 15
"""Parsing a formula, for each character past the first few."""
FREE_FORMULA_CHARS = 16
CHARACTER = 150
"""Each character that an entry reads or writes."""
CONCEALED_ERROR = limits.WORK // 5
"""An error whose cause is hidden. The cost is fixed, so that it does not reveal the cause."""
SIGNATURE = 100
"""Each public key against which a signature is checked."""
OPEN_SESSION = 500
QUERY = 100
"""The fixed cost of a query, added to the query's own estimate."""
DESCRIPTION = 5_000
VERIFICATION = 500
RECEIPT_BYTES_PER_UNIT = 6
NAME = 5
"""Each character name that is supplied for a receipt's summary."""

STORE_ROUND_TRIP = 300
SESSION_WEIGHT = 30
"""Loading a session, for each unit of its weight."""
STATE_OBJECT = 2
"""Each JSON object in a returned state. Aliases can make its keys far longer than stored."""
MAX_SESSION_STATES = limits.WORK * 3 // 5
"""The cap on one copy of a session's states, so that the largest session fits exactly once."""
ENTRY = 25
ENTRY_BYTES_PER_UNIT = 40
MARK = 10
"""Each entry that is revealed by its sequence."""

INPUT_BYTES_PER_UNIT = 4
"""For GraphQL variables that a document references more than once."""
STRAWBERRY_FACTOR = 8
"""How many times more a field costs in Strawberry than in a plan."""
DOCUMENT_WEIGHT = 4
"""In a batch, each unit of a document's weight."""
INVALID_DOCUMENT = limits.WORK // 5
"""In a batch, a document that fails validation, whose weight is unknown."""


def estimate_state_cost(serialized: bytes) -> int:
    """Return the cost of one copy, in a response, of the characters in the JSON `serialized`."""
    return len(serialized) // ENTRY_BYTES_PER_UNIT + STATE_OBJECT * serialized.count(b"{")
