"""The table of runtimes. Each has a module here, which only the child that uses it imports."""

from typing import NamedTuple


class RuntimeKind(NamedTuple):
    """What the parent must know of a runtime without importing it."""

    keys: tuple[str, ...]  # The settings that it takes, beyond those that every probe has.
    packages: str = ""  # As pip installs them.
    module: str = ""  # The one that `tensorgauge doctor` looks for.
    accelerators: tuple[str, ...] = ()
    default_accelerator: str | None = "cpu"
    suffixes: tuple[str, ...] = ()


_LOCAL = ("python", "environment", "accelerators", "precision")
_ON_GPU = (*_LOCAL, "threads", "gpu", "share_gpu", "gpu_memory")
_SERVER = (
    *("url", "api_key_file", "api_key_env", "api_key_header", "ca_file"),
    *("request_timeout", "max_reply_size", "arguments"),
)
RUNTIMES = {
    "torch": RuntimeKind(
        (*_ON_GPU, "inputs", "arguments"),
        packages="torch numpy",
        module="torch",
        accelerators=("cuda", "mps", "cpu"),
        suffixes=(".pt2", ".pt", ".pth", ".ts", ".torchscript"),
    ),
    "onnx": RuntimeKind(
        (*_ON_GPU, "inputs"),
        packages="onnxruntime",
        module="onnxruntime",
        accelerators=("cuda", "tensorrt", "migraphx", "coreml", "cpu"),
        suffixes=(".onnx",),
    ),
    "tensorflow": RuntimeKind(
        (*_ON_GPU, "inputs", "signature"),
        packages="tensorflow",
        module="tensorflow",
        accelerators=("gpu", "cpu"),
        suffixes=(".keras",),
    ),
    "litert": RuntimeKind(
        (*_ON_GPU, "inputs", "signature"),
        packages="ai-edge-litert",
        module="ai_edge_litert",
        accelerators=("gpu", "npu", "cpu"),
        suffixes=(".tflite",),
    ),
    "coreml": RuntimeKind(
        (*_LOCAL, "inputs"),
        packages="coremltools",
        module="coremltools",
        accelerators=("all", "cpu_only", "cpu_and_gpu", "cpu_and_neural_engine"),
        default_accelerator="all",
        suffixes=(".mlpackage", ".mlmodel"),
    ),
    "python": RuntimeKind(
        (*_ON_GPU, "arguments"),
        accelerators=("cuda", "gpu", "mps", "npu", "cpu"),
        default_accelerator=None,
    ),
    "openai": RuntimeKind(
        (*_SERVER, "api", "prompt", "max_tokens"), "httpx", default_accelerator=None
    ),
    "kserve": RuntimeKind((*_SERVER, "inputs"), "httpx numpy", default_accelerator=None),
}
