"""What an OpenAI-compatible endpoint sent back, in the many forms that servers give it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum context|prompt is too long", re.I)
_FILTER = re.compile(r"content[ _](filter|policy|management)|invalid_prompt", re.I)
# Not the word "quota" alone, which some servers also use for a limit that lifts in a minute.
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credits|funds)|credit balance|billing_(hard_limit|not_active)"
    r"|per[ -]?day",
    re.I,
)
_WHOLE = {"", "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete"}
_CUT = {"length", "max_tokens", "model_length"}
_FILTERED = {"content_filter", "refusal", "safety", "recitation", "prohibited_content", "sensitive"}


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None


class _CacheUsage(BaseModel):
    cached_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _CacheUsage | None = None


class Completion(BaseModel):
    """A model's answer. A count of tokens is 0 where the server reported none."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def text(self) -> str:
        return self.choices[0].message.content or ""

    @property
    def finish_reason(self) -> str:
        choice = self.choices[0]
        return "refusal" if choice.message.refusal else (choice.finish_reason or "").lower()

    @property
    def is_whole(self) -> bool:
        return self.finish_reason in _WHOLE

    @property
    def was_cut(self) -> bool:
        return self.finish_reason in _CUT

    @property
    def was_filtered(self) -> bool:
        return self.finish_reason in _FILTERED

    @property
    def input_tokens(self) -> int:
        usage = self.usage or _Usage()
        cached = (usage.prompt_tokens_details or _CacheUsage()).cached_tokens or 0
        counted = usage.prompt_tokens or 0
        return counted + cached if cached > counted else counted  # It left out what was cached.

    @property
    def output_tokens(self) -> int:
        return (self.usage or _Usage()).completion_tokens or 0


@dataclass(frozen=True)
class Failed:
    """A request that brought no answer.

    Attributes:
        message: What the server or the client said.
        status: The HTTP status, or the one in an error body. None if nothing came back.
        may_be_billed: The model may have worked on it.
        retry_after: The seconds that the server asked us to wait.
    """

    message: str
    status: int | None
    may_be_billed: bool
    retry_after: float | None = None

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.message))

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.status != 429 and bool(_OVERFLOW.search(self.message)))

    @property
    def was_filtered(self) -> bool:
        return bool(_FILTER.search(self.message))

    @property
    def is_worth_retrying(self) -> bool:
        is_passing = self.status is None or self.status in (408, 409, 429) or self.status >= 500
        return is_passing and not (self.is_out_of_credit or self.is_overflow or self.was_filtered)


def read_response(response: Any) -> Completion | Failed:
    """An `httpx` response as an answer or a failure. An error body is one under any status."""
    try:
        body = json.loads(response.text)
    except (ValueError, RecursionError):
        body = None
    status, error = response.status_code, _error_in(body)
    if status < 300 and not error:
        with suppress(ValidationError):
            return Completion.model_validate(body)
    # A refusal at the door is free. After a 200, or a gateway's error, the model may have run.
    may_be_billed = status < 300 or status == 408 or (status >= 500 and status not in (503, 529))
    said = json.dumps(error) if error else response.text
    message = f"HTTP {status}{'' if error or status >= 300 else ' with no chat completion'}: {said}"
    code = error.get("code") if isinstance(error, dict) else None
    if status < 300 and re.fullmatch(r"[45]\d\d", str(code)):
        status = int(str(code))
    return Failed(message[:2000], status, may_be_billed, _retry_after(response.headers))


def _error_in(body: Any) -> Any:
    match body:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


def _retry_after(headers: Any) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (wait := float(headers[name]) * seconds) >= 0:
                return wait
    return None
