"""Calls the API and retries. All the tries of a POST share one Idempotency-Key."""

import json
import random
import time
import urllib.request
import uuid
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from itertools import count
from typing import Any

from ._errors import HookwellError

_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 8
_MAX_RETRY_AFTER_SECONDS = 60


class _EveryAnswer(urllib.request.HTTPErrorProcessor):
    """Hands back any status. A followed redirect would carry the key to another host."""

    def http_response(self, request: urllib.request.Request, response: HTTPResponse) -> Any:
        return response

    https_response = http_response


class Connection:
    def __init__(self, url: str, key: str, timeout_seconds: float, max_retries: int) -> None:
        self._url = url
        self._headers = {
            "Authorization": f"Bearer {key}",
            "Content-Type": "application/json",
            "User-Agent": "hookwell-python",
        }
        self._timeout_seconds = timeout_seconds
        self._max_retries = max_retries
        self._opener = urllib.request.build_opener(_EveryAnswer)

    def request(self, path: str, body: bytes | None = None) -> Any:
        """GETs `path`, or POSTs `body` to it."""
        headers = dict(self._headers)
        if body is not None:
            headers["Idempotency-Key"] = str(uuid.uuid4())
        backoff = _FIRST_BACKOFF_SECONDS
        for retries in count():
            outcome, retry_after = self._attempt(path, body, headers)
            if not isinstance(outcome, HookwellError):
                return outcome
            if (
                retries >= self._max_retries
                or not _is_transient(outcome.status)
                or retry_after > _MAX_RETRY_AFTER_SECONDS
            ):
                raise outcome
            time.sleep(retry_after + backoff * random.uniform(0.5, 1))
            backoff = min(backoff * 2, _MAX_BACKOFF_SECONDS)

    def _attempt(
        self, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[dict[str, Any] | HookwellError, int]:
        """The answer or the error, and the seconds that the server asks to be left alone."""
        request = urllib.request.Request(self._url + path, body, headers)
        try:
            with self._opener.open(request, timeout=self._timeout_seconds) as response:
                answer = _parse_object(response.read())
        except (OSError, HTTPException) as cause:
            error = HookwellError("network_error", f"No answer from {self._url}: {cause}")
            error.__cause__ = cause
            return error, 0

        status = response.status
        if 200 <= status < 300 and answer:
            return answer, 0
        if "code" in answer and "detail" in answer:
            error = HookwellError(answer["code"], answer["detail"], status)
        else:
            message = f"{self._url} answered {status}, not as Hookwell does"
            error = HookwellError("unexpected_response", message, status)
        retry_after = response.headers.get("Retry-After", "")
        return error, int(retry_after) if retry_after.isdecimal() else 0


def _is_transient(status: int | None) -> bool:
    return status is None or status in (408, 429) or status >= 500


def _parse_object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(body), dict):
            return value
    return {}
