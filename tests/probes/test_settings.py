import pytest

from tensorgauge.config import ConfigError
from tensorgauge.daemon.features import load_config
from tensorgauge.probes.feature import probe_queue
from tests.support import REPOSITORY

ONNX = "runtime: onnx, model: m.onnx"
CHAT = "runtime: openai, model: m, url: 'http://127.0.0.1:1'"


@pytest.fixture
def load(tmp_path):
    def load(keys):
        (tmp_path / "c.yaml").write_text(f"probes:\n- {{name: p, every: 1m, {keys}}}\n")
        return load_config(tmp_path / "c.yaml").probes[0]

    return load


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f"{ONNX}, budget: {{p99: 1s}}", "p99 needs 'iterations: 300' or more, not 200"),
        (f"{CHAT}, budget: {{ttft_p95: 1s}}", "p95 needs 'iterations: 60' or more, not 5"),
        (f"{ONNX}, budget: {{ttft_p50: 1s}}", "budgets are mean, p50, p95, p99"),
        (f"{ONNX}, budget: {{p50: 20}}", "a duration with a unit"),
        (f"{ONNX}, accelerators: [cpu, mps]", "accelerators[1]: bad value 'mps'"),
        (f"{ONNX}, accelerators: [rocm]", "'migraphx' to onnx"),
        (f"{ONNX}, accelerators: [cpu, CPU]", "listed twice"),
        (f"{ONNX}, prompt: hi", "the onnx runtime takes no 'prompt'"),
        (f"{ONNX}, share_gpu: yes", "'gpu_memory: 4GiB'"),
        (f"{ONNX}, gpu_memory: 4", "a size with a unit"),
        (f"{ONNX}, variants: [fp61]", "expected one of fp32"),
        (f"{ONNX}, variants: [fp16, FP16]", "already taken"),
        (f"{ONNX}, variants: [{{name: a, modle: b}}]", "unknown field `modle`"),
        (f"{ONNX}, variants: [{{name: a, accelerators: npu}}]", "variants[0].accelerators[0]"),
        (f"{ONNX}, inputs: x.csv", "an .npz file"),
        (f"{ONNX}, inputs: {{x: [-1, 8]}}", "inputs.x: expected a shape"),
        (f"{ONNX}, inputs: {{x: [0, 8]}}", "a size of 0"),
        (f"{ONNX}, inputs: {{x: [99999, 99999]}}", "past the limit"),
        (f"{ONNX}, inputs: {{x: {{dtype: flaot}}}}", "dtype must be one of"),
        (f"{CHAT}, variants: [fp16]", "takes no 'precision'"),
        (f"{CHAT}, arguments: {{stream: false}}", "must set this field itself"),
        (f"{CHAT}, api_key_env: sk-hunter2", "and not the key"),
        (f"{CHAT}, api_key_header: 'X-Key: hunter2'", "a header's name"),
        ("runtime: openai, model: m, url: 'me:hunter2@host'", "expected an address"),
        ("runtime: kserve, model: m", "needs a value for 'url'"),
        ("runtime: python, model: m.py", "file.py:function"),
    ],
)
def test_a_bad_setting_is_named_and_a_secret_is_not(load, keys, message):
    with pytest.raises(ConfigError) as error:
        load(keys)
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_a_variant_takes_what_it_does_not_give_from_the_probe(load):
    keys = "threads: 2, precision: fp32, variants: [FP16, cuda, {name: 8, model: q, threads: 1}]"
    assert [
        (each.name, each.model, each.precision, each.accelerators, each.threads)
        for each in load(f"{ONNX}, {keys}").resolved_variants()
    ] == [
        ("fp16", "m.onnx", "fp16", ("cpu",), 2),
        ("cuda", "m.onnx", "fp32", ("cuda",), 2),
        ("8", "q", "fp32", ("cpu",), 1),
    ]


def test_local_probes_take_turns_and_so_do_those_of_one_server(load):
    keys = (ONNX, f"{ONNX}, accelerators: cuda", CHAT, CHAT.replace(":1'", ":1/v1'"))
    cpu, gpu, chat, same_server = (probe_queue(load(each)) for each in keys)
    assert cpu == gpu != chat == same_server != probe_queue(load(CHAT.replace(":1'", ":2'")))


def test_the_example_is_valid():
    assert len(load_config(REPOSITORY / "examples/probes.yaml").probes) == 6
