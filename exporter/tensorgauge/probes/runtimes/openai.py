"""Servers that speak OpenAI's API: vLLM, SGLang, llama.cpp, Ollama and others."""

import secrets
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from tensorgauge.core.errors import JobError
from tensorgauge.probes.client import Client
from tensorgauge.probes.event_stream import Event, read_events
from tensorgauge.probes.reasons import ProbeFailure
from tensorgauge.probes.records import ServerRequest
from tensorgauge.probes.runtime import Runtime
from tensorgauge.probes.tokens import Exchange

_PATHS = {"chat": "/chat/completions", "completions": "/completions", "embeddings": "/embeddings"}
_ANSWER = ("content", "tool_calls", "function_call", "refusal")
_REASONING = ("reasoning", "reasoning_content")
_BAD_ENDINGS = ("abort", "error", "content_filter")


class OpenAI(Runtime):
    remote = True
    _client: Client

    def load(self) -> None:
        self.facts.accelerator = "remote"
        self._server = ServerRequest(**self.request.server)
        path = urlsplit(self._server.url).path.rstrip("/")
        self._client = Client(self._server, path.removesuffix(_PATHS[self._server.api]) or "/v1")
        self._served: dict[str, Any] = {}

    def run(self) -> Exchange:
        path, body = _PATHS[self._server.api], self._body()
        if self._server.api == "embeddings":
            return self._read_embedding(*self._client.fetch(path, body))
        with self._client.stream(path, body) as chunks:
            return self.read_stream(read_events(chunks))

    def _body(self) -> dict[str, Any]:
        # First, since a cache matches from the start. Digits, since they make a steady token count.
        prompt = f"{secrets.randbelow(10**12):012d} {self._server.prompt}"
        body: dict[str, Any] = {"model": self.request.model}
        if self._server.api == "embeddings":
            body["input"] = prompt
        else:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
            body["max_tokens"] = self._server.max_tokens
            if self._server.api == "chat":
                body["messages"] = [{"role": "user", "content": prompt}]
            else:
                body["prompt"] = prompt
        body |= self.request.arguments
        return {key: value for key, value in body.items() if value is not None}

    def _read_embedding(self, seconds: float, reply: dict[str, Any]) -> Exchange:
        if not any(item.get("embedding") for item in _objects(reply.get("data"))):
            message = "the reply holds no embedding; check 'model' and 'api'"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        self._served = reply
        return Exchange(finished=seconds)

    def read_stream(self, events: Iterable[Event]) -> Exchange:
        exchange, ending = Exchange(finished=0.0), None
        for event in events:
            if event.data.strip() == b"[DONE]":
                break
            if (reply := self._parse(event)) is None:
                continue
            _note_usage(exchange, reply.get("usage"))
            for choice in _objects(reply.get("choices"))[:1]:
                self._served = reply
                _note_tokens(exchange, choice, event.arrived)
                if not ending and (ending := choice.get("finish_reason")):
                    exchange.finished = event.arrived  # A later chunk of usage is no part of it.
        if ending in _BAD_ENDINGS:
            message = f"the server gave up with '{ending}'; see its log"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        if not exchange.token_chunks:
            message = "the reply holds no token; check 'prompt' and 'api'"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        if not ending:
            message = "the stream was cut before its finish_reason; see the server's log"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        exchange.finished = max(exchange.finished, exchange.token_chunks[-1])
        return exchange

    def _parse(self, event: Event) -> dict[str, Any] | None:
        if event.name == "error":
            raise self._client.reported_error(event.data)
        if event.name in ("ping", "keepalive"):
            return None
        reply = self._client.parse(event.data)
        if event.name == "body":
            message = "the reply was not streamed, so it has no first token; check the proxy"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        return reply

    def inspect(self) -> None:
        self.facts.version = self._client.quote(self._served.get("system_fingerprint") or "")
        # llama.cpp answers to any name.
        if (served := self._served.get("model") or self.request.model) != self.request.model:
            self.facts.notes.append(f"The server calls its model '{self._client.quote(served)}'.")

    def close(self) -> None:
        if hasattr(self, "_client"):
            self._client.close()


def _objects(items: object) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _note_tokens(exchange: Exchange, choice: dict[str, Any], arrived: float) -> None:
    delta = choice["delta"] if isinstance(choice.get("delta"), dict) else {}
    answers = choice.get("text") or any(delta.get(key) for key in _ANSWER)
    if answers or any(delta.get(key) for key in _REASONING):
        exchange.token_chunks.append(arrived)
    if answers and exchange.first_answer is None:
        exchange.first_answer = arrived


def _note_usage(exchange: Exchange, usage: object) -> None:
    if not isinstance(usage, dict):
        return
    details = usage.get("prompt_tokens_details")
    # Tokens did arrive, so a count of 0 is a placeholder.
    exchange.output_tokens = _count(usage.get("completion_tokens")) or None
    exchange.prompt_tokens = _count(usage.get("prompt_tokens")) or None
    exchange.cached_tokens = _count(details.get("cached_tokens") if type(details) is dict else None)


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 32 else None


RUNTIME = OpenAI
