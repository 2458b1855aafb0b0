"""Ed25519 keys and signatures: the server's, a verifier's trusted set, and a player's."""

from base64 import urlsafe_b64decode
from binascii import b2a_base64
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, Self

import orjson
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl import bindings
from nacl.exceptions import BadSignatureError

from rollproof.core.models import Json

_URL_SAFE_TRANSLATION = bytes.maketrans(b"+/", b"-_")


def encode_base64url(data: bytes) -> bytes:
    """Return `data` in base64url without padding, as JOSE requires."""
    return b2a_base64(data).translate(_URL_SAFE_TRANSLATION, b"=\n")


def decode_base64url(text: str) -> bytes:
    """Decode `text`, or raise `ValueError` unless it is canonical, so that a receipt has one id."""
    data = urlsafe_b64decode(text + "==")
    if encode_base64url(data).decode() != text:
        raise ValueError("Expected canonical base64url without padding.")
    return data


RECEIPT_TYPE = "rollproof+jws"
KEY_BYTES = 32
SIGNATURE_BYTES = 64


def _build_jwk(public_key: bytes) -> Json:
    return {"crv": "Ed25519", "kty": "OKP", "x": encode_base64url(public_key).decode()}


def compute_thumbprint(public_key: bytes) -> str:
    """Return the RFC 7638 thumbprint of `public_key`, which is its key id."""
    return encode_base64url(sha256(orjson.dumps(_build_jwk(public_key))).digest()).decode()


class KeySet:
    """The public keys that a verifier trusts."""

    def __init__(self, public_keys: Iterable[bytes]) -> None:
        self.keys_by_id = {compute_thumbprint(key): key for key in public_keys}

    @classmethod
    def from_jwks(cls, jwks: Mapping[str, Any]) -> Self:
        """Return the Ed25519 keys of `jwks`, ignoring other key types.

        Raises `ValueError` if it is malformed or has no Ed25519 key.
        """
        try:
            ed25519_jwks = [jwk for jwk in jwks["keys"] if jwk.get("crv") == "Ed25519"]
            keys = [decode_base64url(jwk["x"]) for jwk in ed25519_jwks]
        except AttributeError, KeyError, TypeError, ValueError:
            keys = []
        if not keys or any(len(key) != KEY_BYTES for key in keys):
            raise ValueError("Expected a JWKS of Ed25519 keys, as /.well-known/jwks.json serves.")
        return cls(keys)

    def as_jwks(self) -> Json:
        """Return the keys as a JWKS."""
        return {
            "keys": [
                _build_jwk(key) | {"kid": key_id, "alg": "EdDSA", "use": "sig"}
                for key_id, key in self.keys_by_id.items()
            ]
        }

    def __or__(self, other: KeySet) -> KeySet:
        return KeySet([*self.keys_by_id.values(), *other.keys_by_id.values()])

    def verify_signature(self, key_id: str, message: bytes, signature: bytes) -> bool:
        """Return True if `signature` of `message` is valid for `key_id`, a key in this set."""
        return _is_valid_signature(self.keys_by_id[key_id], message, signature)


def _is_valid_signature(public_key: bytes, message: bytes, signature: bytes) -> bool:
    if len(signature) != SIGNATURE_BYTES:
        return False
    try:
        bindings.crypto_sign_open(signature + message, public_key)
    except BadSignatureError:
        return False
    return True


def _build_throw_message(commitment: str, throw_id: str) -> bytes:
    return f"rollproof/3/throw:{commitment}:{throw_id}".encode()


def verify_throw_signature(public_key: str, commitment: str, throw_id: str, signature: str) -> bool:
    """Return True if `signature` is `public_key`'s throw for `commitment` and `throw_id`."""
    return _is_valid_signature(
        decode_base64url(public_key),
        _build_throw_message(commitment, throw_id),
        decode_base64url(signature),
    )


def is_valid_public_key(public_key: str) -> bool:
    """Return True if `public_key` is in the curve's prime-order subgroup, as generated keys are."""
    return bindings.crypto_core_ed25519_is_valid_point(decode_base64url(public_key))


class PlayerSigningKey:
    """A player's private key. Signatures are deterministic, so a retry gets the same dice."""

    def __init__(self, secret: bytes) -> None:
        public_key, self._expanded_key = bindings.crypto_sign_seed_keypair(secret)
        self.public_key = encode_base64url(public_key).decode()

    def sign(self, commitment: str, throw_id: str) -> str:
        """Return the throw signature for `commitment` and `throw_id`, in base64url."""
        signed = bindings.crypto_sign(
            _build_throw_message(commitment, throw_id), self._expanded_key
        )
        return encode_base64url(signed[:SIGNATURE_BYTES]).decode()


class SigningKey:
    """The server's private key. It signs with libsodium, which is faster than OpenSSL."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        public_key, self._expanded_key = bindings.crypto_sign_seed_keypair(secret)
        self.id = compute_thumbprint(public_key)
        self.public = KeySet([public_key])
        self._header = encode_base64url(
            orjson.dumps({"alg": "EdDSA", "kid": self.id, "typ": RECEIPT_TYPE})
        )

    @classmethod
    def from_pem(cls, pem: bytes) -> Self:
        """Load the key from `pem`. Raises `ValueError` unless it is an unencrypted Ed25519 key."""
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except TypeError, ValueError, UnsupportedAlgorithm:
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise ValueError(
                "Expected an Ed25519 private key in PEM, as `rollproof keygen` prints."
            )
        return cls(key.private_bytes_raw())

    def as_pem(self) -> bytes:
        """Return the key as unencrypted PKCS #8 PEM."""
        return Ed25519PrivateKey.from_private_bytes(self._secret).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )

    def dice_secret(self) -> str:
        """Derive the secret for server seeds, in hexadecimal so that it can be a setting."""
        derivation = HKDF(hashes.SHA256(), KEY_BYTES, None, b"rollproof/1/dice-secret")
        return derivation.derive(self._secret).hex()

    def sign(self, claims: Json) -> str:
        """Return `claims` as a signed compact JWS."""
        message = self._header + b"." + encode_base64url(orjson.dumps(claims))
        signature = bindings.crypto_sign(message, self._expanded_key)[:SIGNATURE_BYTES]
        return (message + b"." + encode_base64url(signature)).decode()
