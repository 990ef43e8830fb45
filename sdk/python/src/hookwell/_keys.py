"""The sender of a request chooses its headers, so the secret decides which algorithm may run."""

import base64
import hmac
from collections.abc import Callable
from contextlib import suppress

from ._signed import Profile, Signed

# Rotations make up to four. Each costs a pass over the body, so a stranger may not send hundreds.
_MAX_ED25519_SIGNATURES = 8

Check = Callable[[bytes], bool]


def check_with(secret: str, signed: Signed, pinned: Profile | None) -> Check | None:
    """How `secret` checks these signatures, or None if it is not a key for them."""
    if signed.scheme == "hex":
        # Anyone could sign with a public key's text, quoted or padded as it may be.
        if "whpk_" in secret:
            return None
        signatures = [signature.lower() for signature in signed.signatures]
        return lambda content: _is_among(_hmac(secret.encode(), content).hex(), signatures)
    shared = _decode(secret, "whsec_")
    if len(shared) >= 24 and pinned != "standard-ed25519":
        return lambda content: _is_among(
            f"v1,{base64.b64encode(_hmac(shared, content)).decode()}", signed.signatures
        )
    point = _decode(secret, "whpk_")
    if len(point) == 32 and pinned not in ("standard", "svix"):
        return lambda content: _ed25519_matches(point, content, signed.signatures)
    return None


def _hmac(key: bytes, content: bytes) -> bytes:
    return hmac.digest(key, content, "sha256")


def _is_among(expected: str, signatures: list[str]) -> bool:
    return any(each.isascii() and hmac.compare_digest(expected, each) for each in signatures)


def _ed25519_matches(point: bytes, content: bytes, signatures: list[str]) -> bool:
    try:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    except ImportError as error:
        raise ImportError("A whpk_ public key needs the extra hookwell[ed25519]") from error

    key = Ed25519PublicKey.from_public_bytes(point)
    decoded = [raw for each in signatures if len(raw := _decode(each, "v1a,")) == 64]
    for signature in decoded[:_MAX_ED25519_SIGNATURES]:
        with suppress(InvalidSignature):
            key.verify(signature, content)
            return True
    return False


def _decode(text: str, prefix: str) -> bytes:
    """The bytes of `prefix` + base64, padded or not, or none if the text is anything else."""
    if text.startswith(prefix):
        encoded = text.removeprefix(prefix)
        with suppress(ValueError):
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    return b""
