"""Verifies deliveries of every built-in profile."""

import json
import re
import time
from collections.abc import Sequence
from typing import Any

from ._errors import SignatureVerificationError
from ._keys import check_with
from ._signed import Headers, Profile, Signed, read_signed

__all__ = ["SignatureVerificationError", "construct", "verify"]

_RawBody = bytes | bytearray | memoryview | str
_TOLERANCE_SECONDS = 300


class _Fields(dict[str, Any]):
    """A JSON object. A field that is named like a method of dict, such as `items`, needs `[]`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"There is no field {name!r}") from None


def construct(
    raw_body: _RawBody,
    signature_header_or_headers: Headers | str | None,
    secret: str | Sequence[str],
    *,
    profile: Profile | None = None,
    tolerance_seconds: float = _TOLERANCE_SECONDS,
    now: float | None = None,
) -> Any:
    """Verifies a delivery and returns its parsed body, whose fields are attributes too.

    Args:
        raw_body: The body as it arrived.
        signature_header_or_headers: All of the request's headers, or its signature header's value.
        secret: The webhook's secret or `whpk_` public key; during a rotation, a list of them.
        profile: Accept this profile alone. By default the headers tell which one it is.
        tolerance_seconds: How far the request's timestamp may lie from `now`, either way.
        now: The present in Unix seconds.

    Raises:
        SignatureVerificationError: The request is not authentic or not fresh.
    """
    body = _bytes_of(raw_body)
    verify(
        body,
        signature_header_or_headers,
        secret,
        profile=profile,
        tolerance_seconds=tolerance_seconds,
        now=now,
    )
    return json.loads(body, object_hook=_Fields)


def verify(
    raw_body: _RawBody,
    signature_header_or_headers: Headers | str | None,
    secret: str | Sequence[str],
    *,
    profile: Profile | None = None,
    tolerance_seconds: float = _TOLERANCE_SECONDS,
    now: float | None = None,
) -> None:
    """As `construct`, for callers that parse the body themselves."""
    body = _bytes_of(raw_body)
    secrets = [secret] if isinstance(secret, str) else secret
    if not secrets or not all(isinstance(each, str) and each.strip() for each in secrets):
        raise ValueError("secret must be a non-empty string, or a list of them")
    signed = read_signed(signature_header_or_headers, profile)
    _check_signature(body, signed, secrets, profile)

    if signed.timestamp is not None:
        distance = abs((int(time.time()) if now is None else now) - signed.timestamp)
        if not distance <= tolerance_seconds:
            raise SignatureVerificationError(
                "timestamp_out_of_range",
                f"The timestamp is {distance} s from this clock, "
                f"over the {tolerance_seconds} s allowed",
            )
    # A signature over another profile's `{timestamp}.{body}` would pass as github's, for ever.
    elif profile is None and re.match(rb"[0-9]{10}\.", body):
        raise SignatureVerificationError(
            "ambiguous_body",
            "The body starts like the signed content of another profile; "
            'pass profile="github" if that is the right one',
        )


def _check_signature(
    body: bytes, signed: Signed, secrets: Sequence[str], profile: Profile | None
) -> None:
    # No secret has white space at its ends, but one read from a file often does.
    checks = [check for each in secrets if (check := check_with(each.strip(), signed, profile))]
    if not checks:
        raise SignatureVerificationError(
            "wrong_secret_type",
            "The secret does not fit the signature: standard takes whsec_ + base64, "
            "standard-ed25519 alone takes whpk_ + base64",
        )
    content = _bytes_of(signed.prefix) + body
    if not any(check(content) for check in checks):
        cure = "" if signed.prefix else "; for weave, pass all headers"
        raise SignatureVerificationError(
            "signature_mismatch",
            "No signature matches; check the secret, "
            f"and that the body is the bytes as they arrived{cure}",
        )


def _bytes_of(raw: _RawBody) -> bytes:
    if isinstance(raw, str):
        # A stranger's text may hold lone surrogates, which must fail as a mismatch.
        return raw.encode(errors="surrogatepass")
    if isinstance(raw, bytes | bytearray | memoryview):
        return bytes(raw)
    raise TypeError("raw_body must be the unparsed body; in Flask, use request.get_data()")
