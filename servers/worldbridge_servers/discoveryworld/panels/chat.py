"""A model behind an OpenAI-compatible endpoint, and the money that it stands for."""

import asyncio
import math
import os
import random
import re
from urllib.parse import urlsplit

from worldbridge.protocol.errors import InvalidInput, needs_extra
from worldbridge_servers.discoveryworld.panels.protocol import Limits, Record, Seat
from worldbridge_servers.discoveryworld.panels.responses import Completion, Failed, read_response
from worldbridge_servers.discoveryworld.panels.results import Unscored

OPENAI_URL = "https://api.openai.com/v1"
KEY_VARIABLE = "OPENAI_API_KEY"
JUDGE_KEY_VARIABLE = "WORLDBRIDGE_JUDGE_API_KEY"
# Dollars a token for gpt-4o-2024-05-13, whatever the model: a reference, not a bill.
_INPUT_PRICE, _OUTPUT_PRICE = 5e-6, 15e-6
_CHARACTERS_PER_TOKEN = 3
_TOKEN_CAPS = ("max_tokens", "max_completion_tokens")
# Tokenizers split text about here before they split it further, so these are nearly the fewest
# tokens that it can have. Its length says less, since much of a prompt is indentation.
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]+|\s{2,}")
_LEAST_TOKENS_PER_PIECE = 0.7
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 8.0, 60.0


class Reply(Record):
    text: str
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def cost(self) -> float:
        return self.input_tokens * _INPUT_PRICE + self.output_tokens * _OUTPUT_PRICE


class Budget:
    """What a whole run may still spend. Each attempt is paid for in advance, and settled after."""

    def __init__(self, dollars: float | None) -> None:
        self._dollars = math.inf if dollars is None else dollars
        self.is_limited = dollars is not None
        self.spent = 0.0
        self.unanswered = 0.0
        """The part of `spent` that is the most that requests with no answer may have cost."""

    def __str__(self) -> str:
        lost = f", up to ${self.unanswered:.2f} of it for requests that got no answer"
        return f"${self.spent:.2f} at reference prices, not a bill{lost if self.unanswered else ''}"

    def settle(self, reserved: float, cost: float | None) -> None:
        """Replace what was reserved by the cost. If that is not known, all of it stays spent."""
        if cost is None:
            self.unanswered += reserved
        else:
            self.spent = max(self.spent + cost - reserved, 0.0)

    def reserve(self, cost: float) -> None:
        if self.spent + cost > self._dollars:
            raise Unscored("max_cost", f"another call could pass --max-cost {self._dollars:g}")
        self.spent += cost


def checked_url(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        raise InvalidInput("a base URL looks like http://127.0.0.1:8080/v1.")
    if parts.username or parts.password or parts.query:
        raise InvalidInput(f"results record the base URL, so give the key in {KEY_VARIABLE}.")
    return base_url.rstrip("/")


class Chat:
    def __init__(self, seat: Seat, key_variable: str, limits: Limits, budget: Budget) -> None:
        with needs_extra("llm"):
            import openai
        self._seat, self._limits, self._budget = seat, limits, budget
        self._key_variable, self._key = key_variable, os.environ.get(key_variable, "").strip()
        if not self._key and seat.base_url == OPENAI_URL:
            raise InvalidInput(f"set {key_variable}, or name your own server with --base-url.")
        caps = [seat.request.get(name) for name in _TOKEN_CAPS]
        self._room = max((cap for cap in caps if type(cap) is int and cap > 0), default=0)
        self._section = "learner" if seat.name == "react" else "judge"
        if budget.is_limited and not self._room:
            raise InvalidInput(
                "--max-cost cannot hold without a cap on the length of a reply. "
                f"Add --set {self._section}.max_completion_tokens=N."
            )
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=seat.base_url,
            timeout=None,
            max_retries=0,  # Its own retries would pass the budget unseen.
        )
        self._first_call = asyncio.Lock()
        self._has_answered = False
        self._dead_end: Exception | None = None

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, prompt: str) -> Reply:
        """The model's reply.

        Raises:
            Unscored: This call failed.
            InvalidInput: No call can work, as with a wrong key or no credit.
        """
        # Until one call has worked they go one at a time, so that a mistake is made once.
        async with self._first_call:
            if not self._has_answered:
                return await self._ask_with_retries(prompt)
        return await self._ask_with_retries(prompt)

    async def _ask_with_retries(self, prompt: str) -> Reply:
        retries = 0
        while isinstance(answer := await self._attempt(prompt), Failed):
            if retries == self._limits.retries or not answer.is_worth_retrying:
                raise self._refusal(answer)
            backoff = min(_FIRST_WAIT * 2 ** min(retries, 8), _LONGEST_BACKOFF)
            wait = answer.retry_after or backoff * random.SystemRandom().uniform(0.75, 1)
            await asyncio.sleep(min(wait, _LONGEST_WAIT))
            retries += 1
        self._has_answered = True
        reply = self._reply(prompt, answer)
        self._check_prompt(prompt, answer, reply)
        self._check_reply(answer)
        return reply

    async def _attempt(self, prompt: str) -> Completion | Failed:
        if self._dead_end:
            raise self._dead_end
        reserved = Reply(text="", input_tokens=_estimate(prompt), output_tokens=self._room).cost
        self._budget.reserve(reserved)
        cost = None  # As it stays if the panel's time runs out meanwhile.
        try:
            answer = await self._send(prompt)
            if isinstance(answer, Completion):
                cost = self._reply(prompt, answer).cost
            elif not answer.may_be_billed:
                cost = 0.0
            return answer
        finally:
            self._budget.settle(reserved, cost)

    async def _send(self, prompt: str) -> Completion | Failed:
        import openai

        seconds = self._limits.request_seconds
        try:
            async with asyncio.timeout(seconds):
                sent = await self._client.chat.completions.with_raw_response.create(
                    model=self._seat.label,
                    messages=[{"role": "user", "content": prompt}],
                    extra_body=self._seat.request,
                )
        except TimeoutError:
            late = f"no answer in {seconds:g} s. A slow model needs --set limits.request_seconds=N."
            return Failed(late, None, may_be_billed=True)
        except openai.APIStatusError as error:
            return read_response(error.response)
        except openai.APIError as error:
            # By name, since the client's HTTP library differs between its versions.
            was_sent = type(error.__cause__).__name__ != "ConnectError"
            return Failed(error.message, None, may_be_billed=was_sent)
        return read_response(sent.http_response)

    def _reply(self, prompt: str, answer: Completion) -> Reply:
        return Reply(
            text=self._without_key(answer.text).encode(errors="replace").decode(),
            input_tokens=answer.input_tokens or _estimate(prompt),
            output_tokens=answer.output_tokens or _estimate(answer.text),
        )

    def _check_prompt(self, prompt: str, answer: Completion, reply: Reply) -> None:
        """Raise unless the model read the whole prompt, within the limit on context."""
        context, tokens = self._limits.context_tokens, reply.input_tokens
        if context and tokens + self._room > context:
            raise Unscored(
                "context_overflow",
                f"a prompt of {tokens} tokens and a reply of {self._room} pass {context}",
            )
        pieces = len(_PIECE.findall(prompt))
        if 0 < answer.input_tokens < pieces * _LEAST_TOKENS_PER_PIECE:
            raise Unscored(
                "context_overflow",
                f"the server read {tokens} tokens of a prompt that has about {pieces}, so it cut "
                "the prompt. Give it a larger context: OLLAMA_CONTEXT_LENGTH=32768 for Ollama.",
            )

    def _check_reply(self, answer: Completion) -> None:
        """Raise unless the reply is the model's own. A verdict must be whole as well.

        The protocol reads whatever a learner wrote before its cap.
        """
        reason, is_empty = answer.finish_reason, not answer.text.strip()
        needs_whole = self._section == "judge"
        if answer.was_filtered:
            raise Unscored("filtered", f"the {self._section}'s reply was withheld ({reason})")
        is_full = not reason and 0 < self._room <= answer.output_tokens
        if (answer.was_cut or is_full) and (is_empty or needs_whole):
            raise Unscored(
                "token_limit",
                f"the token cap left the {self._section}'s reply {'empty' if is_empty else 'cut'}, "
                f"as reasoning can. Raise {self._section}.max_tokens or .max_completion_tokens.",
            )
        if not (answer.is_whole or answer.was_cut) or (is_empty and needs_whole):
            raise Unscored(
                "transport",
                f"the {self._section}'s reply is {'empty' if is_empty else 'unfinished'}, with "
                f"the finish_reason {reason!r}",
            )

    def _refusal(self, failed: Failed) -> Exception:
        message, status = self._without_key(failed.message), failed.status
        if failed.is_out_of_credit:
            advice = "Its quota or credit is used up. Renew that, and run the command again."
        elif failed.is_overflow:
            return Unscored("context_overflow", message)
        elif failed.was_filtered:
            return Unscored("filtered", message)
        elif status in (401, 403):
            advice = f"Check {self._key_variable}."
        elif status == 404:
            advice = "Check the model's name and the base URL."
        elif status in (400, 422) and not self._has_answered:
            advice = (
                "Check the model's name, or drop a field that it refuses: "
                f"--set {self._section}.NAME=null. In place of max_tokens, "
                f"add --set {self._section}.max_completion_tokens=N."
            )
        else:
            failure = Unscored("transport", f"{self._seat.base_url}: {message}")
            if status is None and not (failed.may_be_billed or self._has_answered):
                self._dead_end = failure  # Nobody is listening.
            return failure
        refused = f"{self._seat.base_url} refused {self._seat.label!r}"
        self._dead_end = InvalidInput(f"{refused}: {message[:500]}\n{advice}")
        return self._dead_end

    def _without_key(self, text: str) -> str:
        # Local servers are given keys like "x", which are no secret and occur in any text.
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text


def _estimate(text: str) -> int:
    return len(text) // _CHARACTERS_PER_TOKEN
