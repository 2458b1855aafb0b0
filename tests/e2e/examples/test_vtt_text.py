"""A label must stay plain text in Foundry, which expands rolls and links after parsing HTML."""

import html
import json
import re
import subprocess

import pytest

from tests.helpers.external_tools import ROOT, TSC, find_node

EXAMPLE = ROOT / "examples/vtt"
LABELS = [
    "Attack [[20]]",
    "[[[/r 1d20]]]",
    "@UUID[Macro.x]{Click}",
    "&Reference[prone]",
    "https://x.example",
    "WWW.x.example",
]
ENRICHER_SYNTAX = re.compile(r"\[\[|[@&]\w+\[|://|www\.", re.IGNORECASE)
SCRIPT = """
const { chatMessage } = await import(process.argv[1]);
const entry = (rolls, summary) => ({ outcome: {}, rolls, summary, receipt: {} });
const die = { sides: 6, face: 1, purpose: "ROLL" };
const texts = (label) =>
  [chatMessage(entry([], label)).content, chatMessage(entry([die], label)).flavor];
console.log(JSON.stringify(JSON.parse(process.argv[2]).map(texts)));
"""


@pytest.mark.slow
def test_label_triggers_no_foundry_enricher(tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    compiler = [find_node(), TSC, "--noCheck", "--outDir", tmp_path]
    subprocess.run(compiler, cwd=EXAMPLE, check=True)
    module = (tmp_path / "foundry.js").as_uri()
    output = subprocess.check_output(
        [find_node(), "--input-type=module", "-e", SCRIPT, module, json.dumps(LABELS)]
    )
    for label, texts in zip(LABELS, json.loads(output), strict=True):
        assert ENRICHER_SYNTAX.search(label)
        for text in map(html.unescape, texts):
            assert not ENRICHER_SYNTAX.search(text)
            assert text.replace("\u2060", "") == label
