"""A measure of CPU cost that, unlike time, does not depend on the machine's load."""

import sys


def count_function_calls(function):
    """Run `function`, and return the number of Python and built-in calls on this thread."""
    call_count = 0

    def on_profile_event(frame, event, argument):
        nonlocal call_count
        call_count += event in ("call", "c_call")

    sys.setprofile(on_profile_event)
    try:
        function()
    finally:
        sys.setprofile(None)
    return call_count
