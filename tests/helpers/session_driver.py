"""A REST driver for one session, with sample characters and an example of every action."""

from rollproof import verify_log
from tests.helpers.servers import build_auth_header

PARTY = [
    {"id": "mira", "name": "Mira", "caster": {"die": "D12"}, "adventurer": {}},
    {
        "id": "belorgt",
        "name": "Belorgt",
        "combatant": {"characterClass": "FIGHTER", "level": 20, "conPoints": 2},
        "adventurer": {},
    },
    {"id": "goblin", "combatant": {"customTrack": [{"die": "D20", "target": 2}] * 5}},
]
SCENARIO = {
    "character": "belorgt",
    "kind": "COMBAT",
    "factors": [{"name": "axe", "rating": 20}],
    "assistants": [{"character": "mira", "factors": [{"name": "tactics", "pool": "MIND"}]}],
    "check": {"chance": 40},
}
PACKED_MULE = {"id": "mule", "pack": {"supplies": [{"name": "torches", "die": "D20"}]}}
MULE = PACKED_MULE | {"sheet": {"values": [{"name": "hp", "value": 9}]}}
OGRE = {"id": "ogre", "hidden": True, "combatant": {"characterClass": "MONSTER", "level": 9}}
# The first release's actions. In this order each is valid, whatever the dice.
FORMAT_1_ACTIONS = [
    ("resolve-cast", {"character": "mira", "cost": 2, "skill": {"die": "D8"}, "label": "Bolt"}),
    ("recover-power", {"character": "mira", "minutes": 90}),
    ("resolve-hit", {"character": "belorgt", "damage": "2d6", "wear": True}),
    ("resolve-area-hit", {"targets": [{"character": "goblin"}, {"character": "belorgt"}]}),
    ("resolve-healing", {"character": "belorgt", "hitDice": 2}),
    ("resolve-scenario", SCENARIO),
    ("start-rest", {"character": "mira"}),
    ("finish-rest", {"character": "mira", "gamble": True}),
    ("correct-character", {"character": "mira", "reason": "A trap", "adventurer": {"energy": 0}}),
    ("wake-up", {"character": "mira"}),
    ("rest-overnight", {"character": "mira"}),
    ("roll-dice", {"notation": "4d6kh3+2", "character": "mira"}),
]
FORMAT_2_ACTIONS = [
    ("roll-trait", {"character": "mira", "label": "Notice", "die": "D8", "bennies": 1}),
    ("set-character", PACKED_MULE),
    ("use-supply", {"character": "mule", "supply": "torches", "uses": 2}),
]
FORMAT_3_ACTIONS = [
    ("set-character", MULE),
    ("adjust-sheet", {"character": "mule", "by": "mule", "name": "hp", "notation": "1d4-@hp"}),
]
EVERY_ACTION = FORMAT_1_ACTIONS + FORMAT_2_ACTIONS + FORMAT_3_ACTIONS


class SessionDriver:
    """A new session on `server`. Requests use the owner's token by default."""

    def __init__(self, server, **session_input):
        self.server = server
        self.opened = server.post_ok("open-session", input={"characters": PARTY, **session_input})
        self.id = self.opened["session"]["id"]
        self.owner, self.viewer = self.opened["ownerToken"], self.opened["viewerToken"]

    def send(self, route, input=None, *, token=None, via=None, expect=None, **arguments):
        """Send `input` to `route` in this session, and return the HTTP response.

        `via` is another server to send it to, and `expect` is the `expectedSequence`.
        """
        session = {"id": self.id, "expectedSequence": expect}
        body = arguments if input is None else arguments | {"input": input}
        return (via or self.server).post_rest(route, token or self.owner, session=session, **body)

    def perform(self, *arguments, **options):
        """Call `send`, assert status 200, and return the parsed body."""
        response = self.send(*arguments, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def roll(self, **options):
        """Roll 1d20 with the `options` of `send`, and return the parsed body."""
        return self.perform("roll-dice", {"notation": "1d20"}, **options)

    def invite(
        self, name="Player one", characters=("mira",), operations=("resolveCast",), **permissions
    ):
        """Invite the player `name`, and return their token."""
        invitation = {
            "name": name,
            "characters": characters,
            "operations": operations,
            **permissions,
        }
        return self.perform("invite-player", invitation)["token"]

    def get_state(self, via=None):
        """Return the session as its viewer sees it, from the server `via` if given."""
        return (via or self.server).post_ok("session", self.viewer, id=self.id)

    def export_log(self, via=None, token=None):
        """Return the log's receipts, read with `token`, which defaults to the viewer's."""
        url, headers = f"/v1/sessions/{self.id}/log", build_auth_header(token or self.viewer)
        return (via or self.server).http.get(url, headers=headers).text.splitlines()

    def verify_log(self, holds=()):
        """Assert that the exported log verifies and includes the receipts in `holds`."""
        report = verify_log(self.export_log(), self.server.keys, holds=holds, session_id=self.id)
        assert report.valid, report.problems

    def play_every_operation(self):
        """Append every type of entry except the closing one, leaving none sealed."""
        self.play_format_1_operations()
        self.play_format_2_operations()
        for index, (route, action) in enumerate(FORMAT_3_ACTIONS):
            self.perform(route, action, requestId=f"third-{index}")
        self.perform("set-house-rules")

    def play_format_1_operations(self):
        for index, (route, action) in enumerate(FORMAT_1_ACTIONS):
            self.perform(route, action, requestId=f"evening-{index}")
        player = self.invite()
        self.perform(
            "resolve-cast", {"character": "mira", "cost": 1}, token=player, requestId="Zoë 🎲"
        )
        self.perform(
            "set-character", {"id": "wolf", "combatant": {"characterClass": "MONSTER", "level": 2}}
        )
        self.perform("remove-character", {"character": "goblin"})
        self.perform("revoke-player", {"name": "Player one"})

    def play_format_2_operations(self):
        for index, (route, action) in enumerate(FORMAT_2_ACTIONS):
            self.perform(route, action, requestId=f"later-{index}")
        self.perform("set-character", OGRE)
        player = self.invite("Player two", ["belorgt"], ["resolveHit"], targetsAnyone=True)
        hit = self.perform("resolve-hit", {"character": "ogre", "by": "belorgt"}, token=player)
        self.perform(
            "revert-entry", {"sequence": hit["receipt"]["sequence"], "reason": "Out of reach"}
        )
        last = self.roll(secret=True)["receipt"]["sequence"]
        self.perform("reveal-entries", {"through": last})
        self.viewer = self.perform("rotate-token", {"role": "VIEWER"})["token"]
