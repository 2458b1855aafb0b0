"""A player's signing device, implemented from the specification without the clients' code."""

import base64
import os
from uuid import uuid4

from nacl.signing import SigningKey

D20 = {"notation": "1d20"}
DEFAULT_OPERATIONS = ("rollDice", "resolveCast", "resolveHit")


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class SigningDevice:
    """An Ed25519 key for the actor `name` in `session`, registered if `registers` is true."""

    def __init__(self, session, token, name="owner", registers=True, secret=None):
        self.session, self.token, self.name = session, token, name
        self.secret = secret or os.urandom(32)
        self._key = SigningKey(self.secret)
        self.key = encode_base64url(bytes(self._key.verify_key))
        if registers:
            session.perform("register-key", {"publicKey": self.key}, token=token)

    @classmethod
    def create_player(
        cls, session, name="Ada", characters=("mira",), operations=DEFAULT_OPERATIONS, **permissions
    ):
        """Invite the player `name` to `session`, and return their registered device."""
        invitation = {
            "name": name,
            "characters": characters,
            "operations": operations,
            **permissions,
        }
        return cls(session, session.perform("invite-player", invitation)["token"], name)

    def create_second_device(self, **options):
        """Return a device with another key for the same actor."""
        return SigningDevice(self.session, self.token, self.name, **options)

    def get_session(self):
        return self.session.server.post_ok("session", self.token, id=self.session.id)

    def sign(self, commitment, id):
        """Return the signature of `commitment` and `id`, which is a request id or a call id."""
        return encode_base64url(
            self._key.sign(f"rollproof/3/throw:{commitment}:{id}".encode()).signature
        )

    def build_signed_arguments(self, request_id=None):
        """Return the token, request id and signature for this actor's next action."""
        request_id = request_id or str(uuid4())
        signature = self.sign(self.get_session()["me"]["commitment"], request_id)
        return {"token": self.token, "requestId": request_id, "signature": signature}

    def play_signed(self, route="roll-dice", input=D20, **options):
        """Send `input` to `route` as a signed action, and return the parsed body."""
        return self.session.perform(route, input, **self.build_signed_arguments(), **options)

    def receive_call(self, route="roll-dice", input=D20, *, ask=False, **options):
        """Create a call to this key as the owner, and return it."""
        call = {"thrower": self.name, "key": self.key, "ask": ask}
        return self.session.perform(route, input, call=call, **options)["call"]

    def build_throw_arguments(self, call):
        signature = self.sign(call["commitment"], call["id"])
        return {"input": {"call": call["sequence"]}, "signature": signature, "token": self.token}

    def throw(self, call, **options):
        """Sign and throw `call`, and return the parsed body."""
        return self.session.perform("throw-dice", **self.build_throw_arguments(call), **options)


def play_with_throws(session):
    """Append every type of key, call and turn entry to `session`, leaving none sealed.

    Return the player's device.
    """
    ada = SigningDevice.create_player(session, "A thrower")
    ada.play_signed()
    ada.throw(ada.receive_call())
    session.perform(
        "cancel-call", {"call": ada.receive_call(ask=True)["sequence"], "reason": "No need"}
    )
    session.perform(
        "set-character", {"id": "imp", "combatant": {"characterClass": "MONSTER", "level": 1}}
    )
    orphaned_call = ada.receive_call("resolve-hit", {"character": "imp"})
    session.perform("set-turns", {"order": ["mira", "imp", "belorgt"]})
    session.perform("end-turn", token=ada.token)
    session.perform("remove-character", {"character": "imp"})
    ada.throw(orphaned_call)
    session.perform("add-note", {"text": "The imp has fled."})
    return ada
