"""The service's limits. Those of the rules are in `rollproof.core.limits`."""

BODY_BYTES = 256 * 1024
"""A request body or a WebSocket message, in bytes."""
RECEIPT_BODY_BYTES = 1024 * 1024
"""A body that only verifies receipts, in bytes."""
HEAD_BYTES = 64 * 1024
"""A request's headers, past which the connection is closed, in bytes."""
BODY_SECONDS = 10
"""Timeout for a request body or a WebSocket's `connection_init`, in seconds."""
JSON_DEPTH = 32
"""Depth of JSON."""
JSON_VALUES = 25_000
"""Values in JSON."""

DOCUMENT_TOKENS = 5_000
"""Tokens in a GraphQL document, comments among them."""
DOCUMENT_LINES = 5_000
"""Line breaks in a GraphQL document."""
DOCUMENT_DEPTH = 15
"""Depth of a document's selections."""
ROOT_FIELDS = 100
"""Root fields in an operation."""
EXPANDED_FIELDS = 10_000
"""Fields in a document, with its fragments expanded."""
FIELD_COMPARISONS = 20_000
"""Pairs of repeated fields that validation compares."""
INTROSPECTED_FIELDS = 40_000
"""Fields in an introspection response; an eighth of that beside other fields."""
COPIES = 100
"""Aliases of one field; a long alias counts once more for each 64 characters."""
FEED_COPIES = 3
"""Aliases of one field in a subscription."""
BATCH = 50
"""Operations in a batch."""
PERSISTED_CHARS = 32_768
"""A persisted query; a longer one runs, and is not cached, in characters."""
PERSISTED_BYTES = 4 * 1024 * 1024
"""Bytes of persisted queries on one worker, past which the oldest is evicted."""

WORK = 100_000
"""The cost of one request or batch, in units of about a microsecond of CPU time."""

LOG_ENTRIES = 1_000_000
"""Entries in a log; closing and revoking are exempt."""
LOG_BYTES = 1024**3
"""Bytes in a log; closing and revoking are exempt."""
PAGE_ENTRIES = 1_000
"""Entries in a page."""
PAGE_BYTES = 2 * 1024 * 1024
"""Size of a page, which ends early and is not rejected, in bytes."""
FEEDS_ON_A_SOCKET = 20
"""Subscriptions on one WebSocket."""
FEEDS_ON_A_KEYED_SOCKET = 1_000
"""Subscriptions on one WebSocket that has an API key."""
FEEDS_ON_A_WORKER = 5_000
"""Subscriptions on one worker."""
FEED_SELECTION_CHARS = 2_000
"""Length of a subscription's selection, past which it counts as large."""
FEED_CHARS_ON_A_WORKER = 2_000_000
"""Total length of large selections on one worker, where identical ones count once."""
RATE_LIMITED_CALLERS = 100_000
"""Clients that a worker's rate limiter tracks."""

METADATA_ITEMS = 8
"""Items in a session's metadata."""
WEBHOOK_SECONDS = 15
"""Timeout for a webhook's receiver, in seconds."""
WEBHOOK_PAUSE_SECONDS = 300
"""The longest backoff before a webhook is retried, in seconds."""
WEBHOOK_RETRY_AFTER_SECONDS = 60 * 60
"""The longest `Retry-After` that a webhook's receiver can set, in seconds."""
WEBHOOK_RETENTION_SECONDS = 7 * 24 * 60 * 60
"""How long a rejected event, or one of a deleted or idle session, is retried, in seconds."""
WEBHOOK_EVENT_BYTES = 20_000
"""A webhook event's body is smaller than this, in bytes."""
WEBHOOKS_AT_ONCE = 2_048
"""Sessions whose webhooks one worker posts at once."""
WEBHOOK_RETRIES_AT_ONCE = 256
"""Concurrent webhook retries on one worker."""

STORE_SECONDS = 1.8
"""Timeout for the store, in seconds."""
KEEP_ALIVE_SECONDS = 75
"""Idle timeout of a connection, longer than a load balancer's usual minute, in seconds."""
SHUTDOWN_SECONDS = 20
"""Grace period for requests at shutdown, in seconds."""

SHORTEST_REQUEST_ID = 16
"""Shortest `requestId` without a session, in characters."""
SHORTEST_OWNER_TOKEN = 32
"""Shortest `ownerToken`, in characters."""

LINE_CHARS = 16 * 1024 * 1024
"""A line, or a wrapped receipt, in a file on the command line, in characters."""
