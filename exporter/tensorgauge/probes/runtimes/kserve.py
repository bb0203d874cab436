"""The Open Inference Protocol, version 2, over HTTP: Triton, KServe and MLServer."""

import math
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from tensorgauge.core.errors import JobError
from tensorgauge.probes.client import Client
from tensorgauge.probes.inputs import Array, InputBuilder, InputSpec, free_if_negative
from tensorgauge.probes.reasons import ProbeFailure
from tensorgauge.probes.records import ServerRequest
from tensorgauge.probes.runtime import Runtime
from tensorgauge.probes.tokens import Exchange

_DTYPES = {
    "BOOL": "bool",
    "BYTES": "string",
    **{f"FP{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{u}INT{bits}": f"{u.lower()}int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)},
}
_DATATYPES = {dtype: name for name, dtype in _DTYPES.items()} | {"object": "BYTES"}
_MAX_ELEMENTS = 1 << 24  # As JSON, that is some hundreds of megabytes.


class KServe(Runtime):
    remote = True
    _client: Client

    def load(self) -> None:
        self.facts.accelerator = "remote"
        server = ServerRequest(**self.request.server)
        base = urlsplit(server.url).path.rstrip("/").removesuffix("/v2")
        self._client = Client(server, f"{base}/v2")
        name, marker, version = self.request.model.partition("/versions/")
        self._path = f"/models/{quote(name, safe='')}{marker}{quote(version, safe='')}"
        self._metadata = self._client.fetch(self._path)[1]

    def prepare(self) -> None:
        self._builder = InputBuilder(self.request, self.facts)
        try:
            declared = [self._spec(tensor) for tensor in self._metadata.get("inputs") or ()]
        except (KeyError, TypeError):
            message = "the model's metadata is not that of v2"
            raise JobError(ProbeFailure.BAD_RESPONSE, message) from None
        self._specs = declared or [InputSpec(name) for name in self._builder.names]
        if not self._specs:
            message = "the server declares no inputs; give 'inputs: {x: {shape: [1, 4], dtype: …}}'"
            raise JobError(ProbeFailure.BAD_INPUT, message)

    def _spec(self, tensor: dict[str, Any]) -> InputSpec:
        name = str(tensor["name"])
        if tensor["datatype"] not in _DTYPES:
            message = f"can't send '{self._client.quote(name)}' as JSON; use a 'python' probe"
            raise JobError(ProbeFailure.BAD_INPUT, message)
        shape = free_if_negative(tensor["shape"])
        if math.prod(size for size in shape if isinstance(size, int)) > _MAX_ELEMENTS:
            message = f"'{name}' is past the limit of {_MAX_ELEMENTS:,} elements"
            raise JobError(ProbeFailure.BAD_INPUT, message)
        return InputSpec(name, _DTYPES[tensor["datatype"]], shape)

    def run(self) -> Exchange:
        arrays = self._builder.build(self._specs, seed=None)  # New each time: servers have caches.
        body: dict[str, Any] = {"inputs": [_tensor(name, array) for name, array in arrays.items()]}
        if self.request.arguments:
            body["parameters"] = self.request.arguments
        seconds, reply = self._client.fetch(f"{self._path}/infer", body)
        outputs = reply.get("outputs")
        if not (isinstance(outputs, list) and outputs and all(map(_is_tensor, outputs))):
            message = "the reply holds no outputs; see the server's log"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        return Exchange(finished=seconds)

    def inspect(self) -> None:
        with suppress(JobError):  # A gateway may route only the model's own paths.
            server = self._client.fetch("")[1]
            name, version = server.get("name", ""), server.get("version", "")
            self.facts.version = self._client.quote(f"{name} {version}")

    def close(self) -> None:
        if hasattr(self, "_client"):
            self._client.close()


def _tensor(name: str, array: Array) -> dict[str, Any]:
    return {
        "name": name,
        "shape": array.shape,
        "datatype": _DATATYPES[array.dtype.name],
        "data": array.ravel().tolist(),
    }


def _is_tensor(output: object) -> bool:
    return isinstance(output, dict) and "data" in output


RUNTIME = KServe
