"""An owner, players and a viewer of one session, each with their own token and transport."""

import json
from itertools import count

import pytest
from typer.testing import CliRunner

from rollproof import verify_log
from rollproof.registry.rulebook import BUILT_IN
from rollproof_service.cli.commands import app
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import build_auth_header, build_environment

HEROES = [
    {
        "id": "belorgt",
        "name": "Belorgt",
        "combatant": {"characterClass": "FIGHTER", "level": 7},
        "adventurer": {},
    },
    {
        "id": "mira",
        "name": "Mira",
        "caster": {"die": "D12"},
        "combatant": {"characterClass": "CLERIC", "level": 7},
        "adventurer": {},
    },
]
GOBLIN = {
    "id": "goblin",
    "name": "Goblin 3",
    "hidden": True,
    "combatant": {"customTrack": [{"die": "D20", "target": 17}] * 3},
    "adventurer": {},
}
AXE = [{"name": "axe"}]
STATES = tuple(BUILT_IN.states)


def send_rest(server, name, token, body):
    """Send the operation `name` with `body` and `token` to `server` by REST. Return the JSON."""
    return server.post_rest(ENDPOINTS[name].slug, token, **body).json()


def send_graphql(server, name, token, body):
    """Like `send_rest`, but by GraphQL. Errors are converted to the REST form."""
    response = server.post_graphql(build_document(name), token, **body)
    errors = [
        {"code": error.get("extensions", {}).get("reason"), "message": error["message"]}
        for error in response.get("errors", ())
    ]
    return {"errors": errors} if errors else response["data"][name]


def send_cli(server, name, token, body):
    """Like `send_rest`, but by the CLI, which opens the store and key of `server` directly."""
    request_file = server.log_file.with_name("request.json")
    request_file.write_text(json.dumps(body))
    arguments = [ENDPOINTS[name].slug, str(request_file), "--token", token, "--json"]
    settings = build_environment(**server.settings)
    result = CliRunner().invoke(app, arguments, env=settings, catch_exceptions=False)
    response = json.loads(result.stdout)
    assert result.exit_code == bool(response.get("errors"))
    return response


CLIENTS = send_rest, send_graphql, pytest.param(send_cli, marks=pytest.mark.slow)


class Participant:
    """One token's holder, who sends requests through `client` and keeps each receipt."""

    def __init__(self, party, name, token, client):
        self.party, self.name, self.token, self.client = party, name, token, client
        self.receipts = []

    def send(self, name, input=None, **options):
        """Send the operation `name` with `input` and other `options`, and return the response."""
        body = {"session": {"id": self.party.id}} | ({} if input is None else {"input": input})
        if ENDPOINTS[name].mutates:
            body["requestId"] = f"request-{next(self.party.request_numbers)}"
        response = self.client(self.party.server, name, self.token, body | options)
        if response.get("receipt"):
            self.receipts.append(response["receipt"]["token"])
        return response

    def perform(self, *arguments, **options):
        """Like `send`, but assert that the request succeeds."""
        response = self.send(*arguments, **options)
        assert not response.get("errors"), response["errors"]
        return response

    def expect_error(self, *arguments, **options):
        """Like `send`, but return the first error, and assert that the session is unchanged."""
        before = self.party.game_master.get_session()
        response = self.send(*arguments, **options)
        assert response.get("errors"), response
        assert self.party.game_master.get_session() == before
        return response["errors"][0]

    def get_session(self):
        """Return the session as this participant sees it."""
        return self.client(self.party.server, "session", self.token, {"id": self.party.id})

    def get_character(self, character_id):
        """Return the character `character_id` as this participant sees it."""
        return next(
            character
            for character in self.get_session()["characters"]
            if character["id"] == character_id
        )

    def get_entries(self):
        """Return the session's entries as this participant sees them."""
        return self.party.server.post_ok(
            "session-entries", self.token, id=self.party.id, first=1000
        )

    def export_log(self):
        """Return this participant's export, as a list of receipts."""
        url = f"/v1/sessions/{self.party.id}/log"
        return self.party.server.http.get(
            url, headers=build_auth_header(self.token)
        ).text.splitlines()

    def verify(self):
        """Assert that the export verifies and includes the kept receipts. Return the report."""
        party = self.party
        report = verify_log(self.export_log(), party.keys, holds=self.receipts, session_id=party.id)
        assert report.valid, (self.name, report.problems)
        return report


class Party:
    """A new session with `characters` on `server`, and its participants."""

    def __init__(self, server, characters=HEROES, client=send_rest, **opening):
        self.server, self.keys, self.request_numbers = server, server.keys, count()
        opened = server.post_ok("open-session", input={"characters": characters, **opening})
        self.id = opened["session"]["id"]
        self.game_master = Participant(self, "owner", opened["ownerToken"], client)
        self.viewer = Participant(self, "viewer", opened["viewerToken"], client)
        self.players = {}

    def invite(
        self, name, *characters, client=None, operations=(*BUILT_IN.actions,), **permissions
    ):
        """Invite the player `name` with `characters` and `permissions`, and return them."""
        invitation = {
            "name": name,
            "characters": characters,
            "operations": operations,
            **permissions,
        }
        token = self.game_master.perform("invitePlayer", invitation)["token"]
        self.players[name] = Participant(self, name, token, client or self.game_master.client)
        return self.players[name]

    @property
    def everyone(self):
        """The game master, the players and the viewer."""
        return [self.game_master, *self.players.values(), self.viewer]

    def verify(self):
        """Assert that every participant's export verifies."""
        for participant in self.everyone:
            participant.verify()


def get_sequence(response):
    """Return the sequence of the entry that `response` created."""
    return response["receipt"]["sequence"]


def lacks_disclosure(token):
    """Return True if the receipt `token` is sealed and has no disclosure."""
    return token.count("~") == 1
