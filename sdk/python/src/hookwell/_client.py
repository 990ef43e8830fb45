import json
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict
from urllib.parse import quote, urlencode

from ._errors import HookwellError
from ._http import Connection


class _RequiredFields(TypedDict):
    event: str
    data: Any


class NewEvent(_RequiredFields, total=False):
    """An entry of a batch, with the API's own field names."""

    eventId: str
    recipients: Sequence[str]
    tags: Sequence[str]
    channels: Sequence[str]


class Published(TypedDict):
    seq: int
    eventId: str
    event: str
    createdAt: str


class LogEntry(Published):
    tenant: str
    data: Any


@dataclass(frozen=True)
class RawJson:
    """A payload that is JSON text already. Its bytes reach receivers unchanged."""

    text: str

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError("RawJson takes a str; decode bytes first")
        # Anything but one JSON value could add fields to the request around it.
        json.loads(self.text)


class Hookwell:
    """Publishes events and reads the log. One client may be shared between threads.

    Args:
        url: Default: `HOOKWELL_URL`.
        key: The admin key, a key or a tenant token. Default: `HOOKWELL_KEY`.
        timeout_seconds: The longest wait for the server at any point of an attempt.
        max_retries: How often a call is repeated after a network error, 408, 429 or 5xx.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout_seconds: float = 30,
        max_retries: int = 4,
    ) -> None:
        url = (os.environ.get("HOOKWELL_URL", "") if url is None else url).strip().rstrip("/")
        key = (os.environ.get("HOOKWELL_KEY", "") if key is None else key).strip()
        if not re.fullmatch(r"https?://[^@?#\s]+", url, re.IGNORECASE):
            raise ValueError("Pass url or set HOOKWELL_URL, like https://hookwell.example.com")
        if not re.fullmatch(r"[ -~]+", key):
            raise ValueError("Pass key or set HOOKWELL_KEY, as one line of ASCII")
        self._connection = Connection(url, key, timeout_seconds, max_retries)

    def publish(
        self,
        tenant: str,
        event: str,
        data: Any,
        *,
        event_id: str | None = None,
        recipients: Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        channels: Sequence[str] | None = None,
    ) -> Published:
        """Publishes one event, and returns once it is durable.

        `data` is any JSON value, or a `RawJson`. `event_id` is the idempotency key: by default
        a new UUID, which all retries of the call share.
        """
        event_id, body = _encode(
            {
                "event": event,
                "data": data,
                "eventId": event_id,
                "recipients": recipients,
                "tags": tags,
                "channels": channels,
            }
        )
        published: Published = self._post(_events_path(tenant), body, [event_id])
        return published

    def publish_batch(self, tenant: str, events: Iterable[NewEvent]) -> list[Published]:
        """Publishes up to 100 events, with `seq` rising in the order given."""
        encoded = [_encode(event) for event in events]
        if not encoded:
            return []
        event_ids, entries = zip(*encoded, strict=True)
        body = f'{{"events":[{",".join(entries)}]}}'
        return list(self._post(f"{_events_path(tenant)}/batch", body, event_ids)["events"])

    def events(
        self,
        tenant: str,
        *,
        since: int | None = None,
        follow: bool = False,
        poll_seconds: float = 1,
        allow_truncated: bool = False,
    ) -> Iterator[LogEntry]:
        """Iterates a tenant's log, oldest first.

        Args:
            since: Start after this `seq`. Default: at the oldest event that is still kept.
            follow: Wait for new events instead of ending.
            poll_seconds: The pause between polls while following.
            allow_truncated: Go on past events that expired unread, instead of raising `truncated`.
        """
        # What expired before a reader without `since` began is no loss to it.
        begun = since is not None
        since = since or 0
        while True:
            query = urlencode({"since": since, "limit": 100})
            page = self._connection.request(f"{_events_path(tenant)}?{query}")
            if page["truncated"] and begun and not allow_truncated:
                message = f"Events after seq {since} have expired; set allow_truncated to skip them"
                raise HookwellError("truncated", message)
            yield from page["events"]
            if not page["more"] and not follow:
                return
            # A page can stand still for a moment, behind a publish that is not yet written.
            if not page["more"] or page["next"] == since:
                time.sleep(poll_seconds)
            begun = begun or bool(page["events"]) or not page["more"]
            since = page["next"]

    def _post(self, path: str, body: str, event_ids: Sequence[str]) -> Any:
        try:
            return self._connection.request(path, body.encode())
        except HookwellError as error:
            error.event_ids = list(event_ids)
            raise


def _events_path(tenant: str) -> str:
    if not isinstance(tenant, str) or not tenant:
        raise ValueError("tenant must be a non-empty string")
    return f"/v1/tenants/{quote(tenant, safe='')}/events"


def _encode(event: Mapping[str, Any]) -> tuple[str, str]:
    """The event's id, made here if it has none, and its JSON."""
    if "data" not in event:
        raise ValueError("An event needs data; use None for none")
    data = event["data"]
    payload = data.text if isinstance(data, RawJson) else _to_json(data)
    fields = {name: value for name, value in event.items() if name != "data" and value is not None}
    event_id = fields.setdefault("eventId", str(uuid.uuid4()))
    return event_id, f'{_to_json(fields)[:-1]},"data":{payload}}}'


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
