"""Signatures on which Ed25519 libraries disagree. A server could create each with its own key.

`python -m tests.helpers.signature_vectors` regenerates tests/fixtures/signatures.json.
"""

import json
from hashlib import sha512

from nacl import bindings

from rollproof import KeySet
from rollproof.receipts.signing import RECEIPT_TYPE, compute_thumbprint, encode_base64url
from tests.helpers.cases import load_cases
from tests.helpers.external_tools import ROOT

FIELD, ORDER = 2**255 - 19, 2**252 + 27742317777372353535851937790883648493
SECRET, NONCE = 1234567, 7654321
OF_ORDER_8 = bytes.fromhex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a")


def encode_integer(number):
    return number.to_bytes(32, "little")


def build_case(
    name, key, r, secret=SECRET, nonce=NONCE, surplus=0, fails="SIGNATURE", hash_mod_8=None
):
    """Return a case with S = nonce + k * secret. `hash_mod_8` fixes k modulo 8."""
    header = {"alg": "EdDSA", "kid": compute_thumbprint(key), "typ": RECEIPT_TYPE}
    payload = load_cases("receipts")["cases"][0]["token"].split(".")[1].encode()
    for spaces in range(200):
        message = encode_base64url(json.dumps(header).encode() + b" " * spaces) + b"." + payload
        k = int.from_bytes(sha512(r + key + message).digest(), "little") % ORDER
        if hash_mod_8 in (None, k % 8):
            break
    token = (
        message
        + b"."
        + encode_base64url(r + encode_integer((nonce + k * secret) % ORDER + surplus))
    )
    return {"name": name, "keys": KeySet([key]).as_jwks(), "token": token.decode(), "fails": fails}


def build_cases():
    key, r = (
        bindings.crypto_scalarmult_ed25519_base_noclamp(encode_integer(n)) for n in (SECRET, NONCE)
    )
    add, identity = bindings.crypto_core_ed25519_add, encode_integer(1)
    mixed = add(key, OF_ORDER_8)
    return [
        build_case("an ordinary signature", key, r, fails=None),
        build_case("R is the identity", key, identity, nonce=0),
        build_case(
            "R is the identity, spelt past the field", key, encode_integer(FIELD + 1), nonce=0
        ),
        build_case("R has order 8", mixed, OF_ORDER_8, nonce=0, hash_mod_8=7),
        build_case("S is not reduced", key, r, surplus=ORDER),
        build_case("only the equation with the cofactor holds", key, add(r, OF_ORDER_8)),
        build_case("the key is the identity", identity, r, secret=0),
        build_case("the key has order 8", OF_ORDER_8, r, secret=0, hash_mod_8=0),
        build_case("a key of mixed order", mixed, r, hash_mod_8=0, fails=None),
    ]


if __name__ == "__main__":
    (ROOT / "tests" / "fixtures" / "signatures.json").write_text(
        json.dumps(build_cases(), indent=1) + "\n"
    )
