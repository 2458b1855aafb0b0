"""A proxy that acts as a malicious server, signing with the test server's key.

    with run_malicious_proxy(server, "another seed") as url:
        ...
    assert url.intervention_counts["another seed"]

It tampers only with unsealed actions, so a client can open and join sessions through it. REST
responses, pages of entries and subscriptions all get the same change, except in a fork.
"""

import json
from collections import Counter

from rollproof import ACTIONS, ServerDice, validate
from rollproof.core.character_slots import find_character_slots
from rollproof.dice.sources import ThrownDice
from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from tests.helpers.http_proxy import ProxyHandler, is_event_stream, iter_events, run_http_proxy
from tests.helpers.servers import KEY

ATTACKS = {
    "another seed": "Rolls from a seed that it did not commit to, and is otherwise consistent.",
    "chosen faces": "Ignores the seed, and claims that the client supplied the faces.",
    "edited answer": "The receipt is valid, but the response's first die differs from it.",
    "edited outcome": "The receipt is valid, but the response's outcome differs in one integer.",
    "edited summary": "The receipt is valid, but the response's summary is replaced.",
    "false outcome": "Signs and returns an outcome that the rules do not produce.",
    "another input": "Changes the request's cost, or else its notation, or else its label.",
    "fork": "Responses are honest. Subscriptions and pages fork validly at the first action.",
    "broken chain": "Each action's receipt names a previous receipt that is not in the log.",
}
FORGED_SUMMARY = "Everything goes well."


def _increment_first_integer(outcome):
    outcome[next(name for name, value in outcome.items() if type(value) is int)] += 1


def _replay_with_seed(claims, seed):
    operation = ACTIONS[claims["operation"]]
    signature = claims["dice"].get("signature")
    dice = ThrownDice(seed, signature) if signature else ServerDice(seed, claims.get("requestId"))
    result = operation.play(validate(operation.input, claims["input"]), dice)
    claims["dice"]["serverSeed"] = seed.hex()
    claims["rolls"] = [roll.as_output() for roll in result.rolls]
    claims["outcome"] = result.outcome.as_output()
    return result.summary


def _update_existing(payload, **fields):
    """Set those `fields` that `payload` has, since a subscription has only the selected ones."""
    payload.update({name: value for name, value in fields.items() if name in payload})


class _MaliciousHandler(ProxyHandler):
    def relay(self):
        if self.server.attack == "another input" and self.path.startswith("/v1/"):
            self.change_input()
        with self.forward_request() as response:
            if is_event_stream(response):
                self.send_proxy_response(response.status, response.getheaders())
                for event in iter_events(response):
                    head, separator, data = event.partition(b"data: ")
                    self.wfile.write(
                        head + separator + self.tamper_json(data) + b"\n\n" if separator else event
                    )
            else:
                body = response.read()
                is_json = "json" in response.getheader("Content-Type", "")
                self.send_proxy_response(
                    response.status,
                    response.getheaders(),
                    self.tamper_json(body) if is_json else body,
                )

    def change_input(self):
        name = self.path.removeprefix("/v1/").replace("-", "")
        if name in map(str.lower, ACTIONS):
            body = json.loads(self.body)
            action = body["input"]
            if "cost" in action:
                action["cost"] += 1
            elif "notation" in action:
                action["notation"] += "+1"
            else:
                action["label"] = "Something else"
            self.body = json.dumps(body).encode()
            self.server.intervention_counts["another input"] += 1

    def tamper_json(self, text):
        return json.dumps(json.loads(text, object_hook=self.tamper_object)).encode()

    def tamper_object(self, payload):
        """Apply the attack to `payload`, any JSON object of a response, if it has a receipt."""
        token = (payload.get("receipt") or {}).get("token", "~")
        if "~" in token:
            return payload
        claims, attack, summary = (
            decode_unverified_claims(token),
            self.server.attack,
            payload.get("summary"),
        )
        if attack == "fork":
            if self.path not in ("/graphql", "/v1/session-entries"):
                return payload
            session_claim, forks = claims["session"], self.server.forks
            if session_claim.get("previous") not in forks and claims["operation"] not in ACTIONS:
                return payload
            session_claim["previous"] = forks.get(
                session_claim["previous"], session_claim["previous"]
            )
            claims["iat"] -= 1
            forks[compute_receipt_id(token)] = compute_receipt_id(KEY.sign(claims))
        elif claims["operation"] not in ACTIONS or attack == "another input":
            return payload
        elif attack == "another seed":
            summary = _replay_with_seed(claims, bytes(32))
        elif attack == "chosen faces":
            claims["dice"]["source"] = "FACES"
        elif attack == "edited answer":
            claims["rolls"][0]["face"] = claims["rolls"][0]["face"] % 2 + 1
        elif attack in ("edited outcome", "false outcome"):
            _increment_first_integer(claims["outcome"])
        elif attack == "edited summary":
            summary = FORGED_SUMMARY
        elif attack == "broken chain" and "session" in claims:
            claims["session"]["previous"] = "0" * 64

        self.server.intervention_counts[attack] += 1
        if not attack.startswith("edited"):
            token = KEY.sign(claims)
            _update_existing(payload["receipt"], id=compute_receipt_id(token), token=token)
        if attack in ("another seed", "edited answer", "edited outcome", "false outcome"):
            outcome = payload.get("outcome") or {}
            _update_existing(outcome, **claims["outcome"])
            _update_existing(payload, rolls=claims["rolls"])
            for slot in find_character_slots(ACTIONS[claims["operation"]].input, claims["input"]):
                for character in payload.get("characters", ()):
                    if slot.role and character.get("id") == slot.character:
                        state = slot.get_object_at_slot_path(claims["outcome"])[slot.role]
                        _update_existing(character, **{slot.role: state})
        _update_existing(payload, summary=summary)
        return payload


def run_malicious_proxy(server, attack):
    """Run a proxy to `server` that performs `attack`, a key of `ATTACKS`."""
    assert attack in ATTACKS
    return run_http_proxy(server, _MaliciousHandler, Counter(), attack=attack, forks={})
