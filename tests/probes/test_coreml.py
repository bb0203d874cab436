import sys

import pytest

MODELS = """
from tensorgauge.probes.runtimes.coreml import build_inputs
from tensorgauge.probes.inputs import InputBuilder
from tensorgauge.probes.runtime import Facts
from tensorgauge.probes.records import ProbeRequest
import coremltools as ct
from coremltools.converters.mil import Builder as mb

@mb.program(input_specs=[mb.TensorSpec((1, 8))])
def program(x): return mb.linear(x=x, weight=np.ones((16, 8), np.float32))
ct.convert(program, convert_to="mlprogram").save("half.mlpackage")
ct.convert(program, convert_to="neuralnetwork").save("old.mlmodel")
open("cut.mlmodel", "wb").write(open("old.mlmodel", "rb").read()[:99])

def inputs_of_every_kind(**inputs):
    description = ct.proto.Model_pb2.ModelDescription()
    image = description.input.add(name="photo").type.imageType
    image.width, image.height, image.colorSpace = 6, 4, image.RGB
    array = description.input.add(name="ids").type.multiArrayType
    array.dataType, array.shape[:] = array.INT32, [1, 5]
    array.shapeRange.sizeRanges.add(lowerBound=1, upperBound=9)
    description.input.add(name="text").type.stringType.SetInParent()
    optional = description.input.add(name="threshold").type
    optional.doubleType.SetInParent()
    optional.isOptional = True
    request = ProbeRequest(runtime="coreml", model="", warmup=0, iterations=1, inputs=inputs)
    built = build_inputs(description, InputBuilder(request, Facts()))
    return {**built, "photo": (built["photo"].mode, built["photo"].size)}
"""
off_a_mac = pytest.mark.skipif(sys.platform == "darwin", reason="needs a system other than macOS")


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab("coreml", MODELS, needs=["coremltools", "PIL"])


def test_inputs_are_built_in_the_types_that_predict_takes(lab):
    plain = lab.run("result = inputs_of_every_kind()")
    assert list(plain) == ["photo", "ids", "text"]
    assert (plain["photo"], type(plain["text"])) == (("RGB", (6, 4)), str)
    assert (plain["ids"].shape, plain["ids"].dtype) == ((1, 5), "int32")
    given = lab.run("result = inputs_of_every_kind(ids={'shape': [1, 9]}, threshold={'value': 2})")
    assert (given["ids"].shape, repr(given["threshold"])) == ((1, 9), "2.0")


@off_a_mac
@pytest.mark.parametrize("model", ["half.mlpackage", "old.mlmodel"])
def test_off_a_mac_the_model_is_read_and_the_failure_says_macos(lab, model):
    reason, message = lab.measure(model, accelerator="all")
    assert reason == "runtime_missing"
    assert "needs macOS" in message
    assert "takes x[1,8]" in message


@pytest.mark.parametrize(
    ("model", "keys", "reason", "message"),
    [
        ("half.mlpackage", {"precision": "fp32"}, "load", "weights are fp16"),
        ("half.mlpackage", {"inputs": {"x": {"shape": [2, 8]}}}, "bad_input", "[1, 8], not [2, 8]"),
        ("cut.mlmodel", {}, "load", "check that the file is whole"),
    ],
)
def test_a_failure_names_its_cause(lab, model, keys, reason, message):
    failure = lab.measure(model, accelerator="all", **keys)
    assert failure[0] == reason
    assert message in failure[1]


@off_a_mac
def test_the_compute_plan_is_believed_over_the_compute_unit(lab):
    """coremltools' own Python runs; its bridge to the framework is a stand-in."""
    lab.run("""
from coremltools.models import compute_device, compute_plan
@contextlib.contextmanager
def planned_on(device):
    bridge = mock.Mock(maximum_supported_specification_version=lambda: 99)
    plan = mock.create_autospec(compute_plan.MLComputePlan, instance=True)
    plan.model_structure.program.functions = {"main": mock.Mock(**{"block.operations": [1, 2]})}
    preferred = object.__new__(getattr(compute_device, device))
    usage = compute_plan.MLComputePlanDeviceUsage(preferred, [])
    plan.get_compute_device_usage_for_mlprogram_operation.side_effect = [None, usage]
    with (
        mock.patch("tensorgauge.probes.runtimes.coreml.platform", system=lambda: "Darwin"),
        mock.patch("coremltools.models.model._MLModelProxy", bridge),
        mock.patch.object(compute_plan.MLComputePlan, "load_from_path", return_value=plan),
    ):
        yield
    assert bridge.return_value.predict.call_count == 3
""")
    run = lab.measure(
        "half.mlpackage", "planned_on('MLGPUComputeDevice')", accelerator="cpu_and_gpu"
    )
    assert run.notes == ("Operations: 1 on the GPU.",)
    failure = lab.measure(
        "half.mlpackage", "planned_on('MLCPUComputeDevice')", accelerator="cpu_and_gpu"
    )
    assert failure[0] == "ran_on_cpu"


@pytest.mark.machine
@pytest.mark.skipif(sys.platform != "darwin", reason="needs a Mac")
def test_on_a_mac_compute_units_become_comparable_series(probe, lab):
    model = str(lab.folder / "half.mlpackage")
    runs = probe.result(runtime="coreml", model=model, variants=["all", "cpu_only"]).measurements
    assert [(run.variant, run.accelerator) for run in runs] == [("all",) * 2, ("cpu_only",) * 2]
    assert all(run.latency.stats["p50"] > 0 and run.peak_resident_bytes for run in runs)
