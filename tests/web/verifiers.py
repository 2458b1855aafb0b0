"""A common interface to the verifier page and `rollproof verify`, for tests that cover both."""

import io
import json
import re
from contextlib import redirect_stdout
from functools import partial
from typing import NamedTuple

import pytest
import typer

from rollproof_service.cli.verify import verify
from tests.helpers.servers import KEY

# Playwright's `fill` takes about 30 seconds for a text of a few thousand lines.
SUBMIT_SCRIPT = """(fields) => {
    const form = document.forms.checker;
    for (const details of form.querySelectorAll("details")) details.open = true;
    for (const [name, value] of Object.entries(fields)) {
        form.elements[name].value = value;
        form.elements[name].dispatchEvent(new InputEvent("input", { bubbles: true }));
    }
    form.requestSubmit();
}"""

with_both_verifiers = pytest.mark.parametrize(
    "verify_text", ["command", pytest.param("page", marks=pytest.mark.slow)], indirect=True
)

UNPROVED_ROLLS_HEADLINE = "This log is genuine, but not every roll is proved"

HEADLINES = {
    0: "Valid.",
    1: "Not valid.",
    3: "The receipt is genuine, but the text around it differs or was not checked.",
    4: "Could not be checked.",
}


class Verdict(NamedTuple):
    finding: str
    """One of "genuine", "false", "neutral" or, for surrounding text, "differs" or "unchecked"."""
    text: str

    @property
    def finding_and_field(self):
        """The finding, and the path of the field that differs or was not checked, if any."""
        field_match = re.search('"([^"]*)" (differs from what|was not checked)', self.text)
        return self.finding, field_match and field_match[1]


def classify_text_mismatch(output):
    return Verdict("differs" if "differs from what was signed" in output else "unchecked", output)


def build_verifier_link(session, token=None, **extra_fields):
    """Return the verifier page's URL path for `session`. `token` defaults to the viewer token."""
    fields = {"table": session.id, "token": token or session.viewer, **extra_fields}
    return "/verify#" + "&".join(f"{name}={value}" for name, value in fields.items())


def submit_verification(page, text, **fields):
    """Submit `text` and `fields` in the verifier page's form, and return the verdict's locator."""
    page.wait_for_load_state()
    page.evaluate(SUBMIT_SCRIPT, {"receipts": text, **fields})
    return page.locator("#verdict")


class RenderedVerdict:
    """A verdict rendered in Node. Calling it returns the text of each match of `selector`."""

    def __init__(self, run_js, text, **fields):
        self.run_js, self.verdict_index = run_js, run_js("m.draw(a)", {"text": text, **fields})

    def __call__(self, selector="main"):
        return self.run_js("m.texts(...a)", [self.verdict_index, selector])

    def text(self, selector="main"):
        (element_text,) = self(selector)
        return element_text


def verify_with_page(render_verdict, text, holds=""):
    """Return the verifier page's `Verdict` on `text`, given the known receipts in `holds`."""
    verdict = render_verdict(text, holds=holds)
    output = verdict.text()
    if verdict("header.bad"):
        return Verdict("false", output)
    if verdict("header.neutral"):
        return Verdict("neutral", output)
    assert "did not replay" not in output
    if "the text around it" in verdict.text("h2"):
        assert verdict("header.warn")
        return classify_text_mismatch(output)
    return Verdict("genuine", output)


def verify_with_command(directory, text, holds="", **options):
    """Return the `Verdict` of `rollproof verify` on `text`, writing its input to `directory`."""
    files = {"text": text, "keys": json.dumps(KEY.public.as_jwks()), "holds": holds}
    for name, content in files.items():
        (directory / name).write_bytes(content.encode())
    holds_paths = [str(directory / "holds")] if holds else None
    with redirect_stdout(io.StringIO()) as stdout, pytest.raises(typer.Exit) as exit_info:
        verify(str(directory / "text"), str(directory / "keys"), holds=holds_paths, **options)
    output, exit_code = stdout.getvalue(), exit_info.value.exit_code
    assert output.partition("\n")[0] == HEADLINES[exit_code]
    assert ("\nNext:\n" in output) == (exit_code > 1)
    if exit_code == 3:
        return classify_text_mismatch(output)
    return Verdict({0: "genuine", 1: "false", 4: "neutral"}[exit_code], output)


@pytest.fixture
def verify_text(request, tmp_path):
    """Return a `(text, holds="") -> Verdict` function for the command or the page."""
    if request.param == "command":
        return partial(verify_with_command, tmp_path)
    return partial(verify_with_page, request.getfixturevalue("render_verdict"))
