"""The command line's entry point: request files, keys, settings and exit codes."""

import json
import subprocess
import textwrap
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollproof import KeySet, SigningKey, verify_receipt
from rollproof_service.cli import main
from tests.helpers.cases import load_cases
from tests.helpers.external_tools import ROOT
from tests.helpers.servers import COMMAND, KEY, build_environment
from tests.helpers.session_driver import SessionDriver

HIT = {"input": {"combatant": {"characterClass": "FIGHTER", "level": 7}, "hits": 4, "label": "Zoë"}}
SEEDED = HIT | {"dice": {"seed": "s"}}
LOG = load_cases("logs")["cases"][0]["log"]
VALID_CASE = load_cases("receipts")["cases"][0]
ENCODINGS = {
    "plain": lambda text: text.encode(),
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "padded": lambda text: ("\n" + text.replace("\n", " \t\n\n") + "\n\x1a").encode(),
}


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """Return a function that runs a command beside keys.json, after writing its `files`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", build_environment(data_dir=tmp_path / "data"))
    (tmp_path / "keys.json").write_text(json.dumps(KEY.public.as_jwks()))

    def run_command(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        monkeypatch.setattr("sys.argv", ["rollproof", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capfd.readouterr()

    return run_command


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_request_file_in_any_encoding(run_command, server, encode):
    expected = server.post_ok("resolve-hit", **SEEDED)["summary"]
    line = json.dumps(SEEDED, ensure_ascii=False)
    exit_code, stdout, _ = run_command(
        "resolve-hit", "f", f=encode(json.dumps(SEEDED, indent=2, ensure_ascii=False))
    )
    assert (exit_code, json.loads(stdout)["summary"]) == (0, expected)
    exit_code, stdout, _ = run_command("resolve-hit", "f", f=encode(f"{line}\n{line}"))
    assert [json.loads(output_line)["summary"] for output_line in stdout.splitlines()] == [
        expected
    ] * 2


def test_version_is_consistent(run_command):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run_command("--version") == (0, f"rollproof {version}\n", "")
    assert json.loads((ROOT / "clients/js/package.json").read_text())["version"] == version
    assert f"newTag: {version}\n" in (ROOT / "deploy/kubernetes/kustomization.yaml").read_text()
    assert f"-{version}.tgz" in (ROOT / "docs/how-to/javascript-client.md").read_text("utf-8")


def test_bad_line_keeps_other_results(run_command):
    lines = ['{"input": ', json.dumps(HIT), '{"input": {"\\u001b[2J\\u009b": 1}}', json.dumps(HIT)]
    exit_code, stdout, stderr = run_command("resolve-hit", "f", f="\n".join(lines))
    assert [bool(json.loads(line)["errors"]) for line in stdout.splitlines()] == [
        True,
        False,
        True,
        False,
    ]
    assert (exit_code, [line[:7] for line in stderr.splitlines()]) == (1, ["line 1:", "line 3:"])
    assert (stdout + stderr).replace("\n", "").isprintable()


def test_signing_key_is_generated_once(run_command, tmp_path):
    token = json.loads(run_command("resolve-hit", "f", f=json.dumps(HIT))[1])["receipt"]["token"]
    assert verify_receipt(token, KeySet.from_jwks(json.loads(run_command("keys")[1]))).valid
    assert (tmp_path / "data/signing-key.pem").stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_concurrent_processes_share_one_key(tmp_path):
    def read_keys(_):
        return subprocess.check_output(
            [*COMMAND, "keys"], env=build_environment(data_dir=tmp_path / "d")
        )

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(read_keys, range(4)))) == 1
    assert {file.name for file in (tmp_path / "d").iterdir()} == {"signing-key.pem", "dice-secret"}


@pytest.mark.slow
def test_standard_input(tmp_path):
    body, env = json.dumps(SEEDED).encode(), build_environment(data_dir=tmp_path)
    stdout = subprocess.check_output([*COMMAND, "resolve-hit", "-"], input=body, env=env)
    assert json.loads(stdout)["summary"].startswith("Zoë: ")


def test_keygen(run_command, tmp_path):
    assert SigningKey.from_pem(run_command("keygen")[1].encode()).id
    assert run_command("keygen", "--out", "kept", kept="mine")[0] == 0
    assert (tmp_path / "kept").read_text() == "mine"


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize(
    "format_token", [str, '"{}"'.format, lambda token: textwrap.fill(token, 120)]
)
def test_log_in_any_encoding(run_command, encode, format_token):
    keys = encode(json.dumps(KEY.public.as_jwks()))
    exit_code, stdout, _ = run_command(
        "verify", "f", "--keys", "k", f=encode("\n".join(map(format_token, LOG))), k=keys
    )
    assert (exit_code, f"log of {len(LOG)} entries" in stdout) == (0, True)


def test_verify_exit_codes(run_command):
    def run_verify(*options, **files):
        return run_command("verify", "f", "--keys", "keys.json", *options, **files)

    expected = "--commitment", VALID_CASE["commitment"], "--request-id", VALID_CASE["requestId"]
    assert "host could not pick the dice, if" in run_verify(*expected, f=VALID_CASE["token"])[1]
    assert run_verify(f=json.dumps({"receipt": {"token": VALID_CASE["token"]}}, indent=2))[0] == 0
    assert run_verify("--session-id", "other")[0] == 1
    assert run_verify(f=b"\xff\x00 not a receipt")[0] == run_verify(f="")[0] == 4
    exit_code, stdout, _ = run_verify("--holds", "h", "--json", f=LOG[0], h=LOG[1])
    assert (exit_code, json.loads(stdout)["failed"]) == (1, ["HELD"])
    assert run_verify("--holds", "absent")[0] == run_command("verify", "f")[0] == 2
    assert run_command("verify", "f", "--keys", "f")[0] == 2


def test_verify_fetches_keys_from_url(run_command, server):
    assert (
        run_command("verify", "f", "--keys", f"{server.url}/.well-known/jwks.json", f=LOG[1])[0]
        == 0
    )
    assert run_command("verify", "f", "--keys", f"{server.url}/absent")[0] == 2


def test_odds_print_chart_or_json(run_command):
    assert "█" in run_command("hit-odds", "f", f=json.dumps(HIT))[1]
    assert json.loads(run_command("hit-odds", "f", "--json")[1])["out"]["fraction"] == "5/128"
    assert "9.60" in run_command("table", "--class", "fighter", "--level", "7")[1]
    assert run_command("table", "--class", "bard")[0] == 2


def test_odds_use_session_character(run_command, server, monkeypatch):
    session = SessionDriver(server)
    monkeypatch.setattr("os.environ", build_environment(**server.settings, token=session.viewer))
    action = {"character": "mira", "cost": 3}
    stdout = run_command(
        "cast-odds", "f", "--json", f=json.dumps({"input": action, "session": {"id": session.id}})
    )[1]
    assert json.loads(stdout) == session.perform("cast-odds", action)


PEM = KEY.as_pem().decode()


@pytest.mark.parametrize(
    ("settings", "setting_name"),
    [
        ({"redis_url": "redis://:hunter2@127.0.0.1:1"}, "KEYS_DIR"),
        ({"redis_url": "redis://:hunter2@127.0.0.1:1", "keys_dir": "empty"}, "KEYS_DIR"),
        ({"redis_url": "redis://:hunter2@127.0.0.1:1", "signing_key": PEM}, "DICE_SECRET"),
        ({"redis_url": "hunter2"}, "REDIS_URL"),
        ({"redis_cluster": "true"}, "REDIS_CLUSTER"),
        ({"signing_key": "hunter2"}, "SIGNING_KEY"),
        ({"signing_key_file": "absent"}, "SIGNING_KEY_FILE"),
        ({"retired_keys_file": __file__}, "RETIRED_KEYS_FILE"),
        ({"data_dir": "keys.json/x"}, "DATA_DIR"),
        ({"dice_secret": "hunter2"}, "DICE_SECRET"),
        ({"api_keys": "hunter2"}, "API_KEYS"),
        ({"rate_limit": "lots"}, "RATE_LIMIT"),
        ({"max_sessions": "-1"}, "MAX_SESSIONS"),
        ({"cors_origins": "https://vtt.example/path"}, "CORS_ORIGINS"),
    ],
)
def test_serve_names_invalid_setting(run_command, monkeypatch, settings, setting_name):
    monkeypatch.setattr("os.environ", build_environment(**{"data_dir": "data", **settings}))
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("the server started"))
    exit_code, _, stderr = run_command("serve")
    assert (exit_code, stderr.startswith(f"rollproof: ROLLPROOF_{setting_name}: ")) == (2, True)
    assert "hunter2" not in stderr


@pytest.mark.parametrize(
    ("setting", "value"), [("rate_limit", "100"), ("max_sessions", "-1"), ("access_log", "maybe")]
)
def test_serve_echoes_nonsecret_setting(run_command, monkeypatch, setting, value):
    monkeypatch.setattr("os.environ", build_environment(data_dir="data", **{setting: value}))
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("the server started"))
    assert f'got "{value}"' in run_command("serve")[2]


def test_query_error_names_option(run_command):
    stderr = run_command("table", "--class", "wizard")[2]
    assert stderr.startswith("rollproof: --class must be ")
    assert 'got "wizard"' in stderr


def test_dice_secret_transfers_to_new_key(run_command, monkeypatch):
    request = json.dumps({"requestIdHash": "ab" * 32})
    before, secret = (
        run_command("commitment", "f", f=request),
        run_command("dice-secret")[1].strip(),
    )
    monkeypatch.setattr("os.environ", build_environment(data_dir="new"))
    assert run_command("commitment", "f") != before
    monkeypatch.setattr("os.environ", build_environment(data_dir="new", dice_secret=secret))
    assert run_command("commitment", "f") == before
