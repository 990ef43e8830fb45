"""Reads from a request's headers what was signed, and with which signatures."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from ._errors import SignatureVerificationError

Profile = Literal[
    "standard",
    "standard-ed25519",
    "svix",
    "weave",
    "haystack",
    "weaveos",
    "polpo",
    "stripe",
    "github",
]

# In the order of detection.
_SIGNATURE_HEADERS: dict[Profile, str] = {
    "standard": "webhook-signature",
    "standard-ed25519": "webhook-signature",
    "svix": "webhook-signature",
    "weave": "x-weave-signature",
    "haystack": "x-haystack-signature",
    "weaveos": "weaveos-signature",
    "polpo": "x-polpo-signature",
    "stripe": "stripe-signature",
    "github": "x-hub-signature-256",
}


class Headers(Protocol):
    """A dict, or the headers of a Flask, Django, Starlette or http.server request."""

    def items(self) -> Iterable[tuple[str, object]]: ...


@dataclass(frozen=True)
class Signed:
    # Standard Webhooks, whose keys are base64, or HMAC in hex under the secret's text.
    scheme: Literal["standard", "hex"]
    # What stands before the body in the signed content.
    prefix: str
    timestamp: int | None
    signatures: list[str]


def read_signed(source: Headers | str | None, pinned: Profile | None) -> Signed:
    if pinned is not None and pinned not in _SIGNATURE_HEADERS:
        raise ValueError(f"profile must be one of {', '.join(_SIGNATURE_HEADERS)}")
    given = _lone_header(source, pinned) if isinstance(source, str) else source or {}
    headers = {name.lower(): str(value).strip() for name, value in given.items() if value}

    def required(name: str) -> str:
        if value := headers.get(name):
            return value
        cure = "; pass all of the request's headers" if isinstance(source, str) else ""
        raise SignatureVerificationError("missing_header", f"The {name} header is missing{cure}")

    present = (profile for profile, name in _SIGNATURE_HEADERS.items() if name in headers)
    profile = pinned or next(present, None)
    if profile is None:
        raise SignatureVerificationError("missing_header", "The request has no signature header")
    value = required(_SIGNATURE_HEADERS[profile])

    match profile:
        case "standard" | "standard-ed25519" | "svix":
            message_id = required("webhook-id")
            # With a dot in the id, the same signed bytes could be cut into other fields.
            if "." in message_id:
                raise _malformed("The webhook-id header holds a dot")
            timed = _timed(required("webhook-timestamp"), f"{message_id}.")
            return Signed("standard", *timed, value.split())
        case "weave":
            return Signed("hex", *_timed(required("x-weave-timestamp")), _fields(value, "sha256"))
        case "github":
            return Signed("hex", "", None, _fields(value, "sha256"))
        case _:
            return Signed("hex", *_timed(",".join(_fields(value, "t"))), _fields(value, "v1"))


def _lone_header(value: str, pinned: Profile | None) -> Headers:
    """Names a header that was passed alone after its form. All `t=…,v1=…` profiles verify alike."""
    value = value.strip()
    form: Profile = "weaveos"
    if value.startswith(("v1,", "v1a,")):
        form = "standard"
    elif value.startswith("sha256="):
        form = "github"
    return {_SIGNATURE_HEADERS[pinned or form]: value}


def _fields(header: str, name: str) -> list[str]:
    """The values of `name` in a list like `t=1,v1=ab,v1=cd`."""
    pairs = (field.strip().partition("=") for field in header.split(","))
    if found := [value for key, equals, value in pairs if key == name and equals]:
        return found
    raise _malformed(f"The signature header has no {name}= field")


def _timed(timestamp: str, before: str = "") -> tuple[str, int]:
    if not re.fullmatch(r"[0-9]{1,15}", timestamp):
        raise _malformed("The timestamp is not one number of Unix seconds")
    return f"{before}{timestamp}.", int(timestamp)


def _malformed(message: str) -> SignatureVerificationError:
    return SignatureVerificationError("malformed_header", message)
