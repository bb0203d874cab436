import asyncio
import contextlib
import functools
import inspect
import pickle
import threading
import time

import pytest

from tensorgauge.profiler import Profiler
from tensorgauge.profiler.handover import MAX_LABEL_LENGTH, MAX_SCOPES
from tests.profiler.helpers import about, hold, run_script, spike
from tests.support import MIB


def on_cpu(profiler, name):
    return profiler.get_summary().scopes[name].memory["cpu"]


def test_a_function_keeps_its_result_name_and_signature(profiler):
    @profiler.profile_function
    def step(batch, *, scale=2):
        """One step."""
        return batch * scale

    assert (step(3), step(3, scale=5)) == (6, 15)
    assert (step.__name__, step.__doc__) == ("step", "One step.")
    assert str(inspect.signature(step)) == "(batch, *, scale=2)"
    assert profiler.get_summary().scopes["step"].calls == 2


def test_every_kind_of_callable_gets_a_name(profiler):
    class Model:
        def __call__(self):
            return 1

        @profiler.profile_function
        @classmethod
        def load(cls):
            return cls()

        @profiler.profile_function(name="eval")
        def evaluate(self):
            return 2

    assert profiler.profile_function(Model.load())() + Model().evaluate() == 3
    assert profiler.profile_function(functools.partial(max, 4))(5) == 5
    assert set(profiler.get_summary().scopes) == {"load", "Model", "eval", "max"}
    with pytest.raises(TypeError, match="name="):
        profiler.profile_function("step")


def test_each_short_spike_is_caught_under_an_older_higher_mark(profiler):
    spike(100)
    for _ in range(20):
        with profiler.profile_context("spike"):
            spike(20)
        assert on_cpu(profiler, "spike").last_peak_increase == about(20)
    assert on_cpu(profiler, "spike").net_change == about(0)
    assert profiler.get_summary().devices["cpu"].exact


def test_a_larger_parents_mark_is_not_taken_for_ours(tmp_path):
    source = """
        profiler = Profiler()
        for mib in (20, 10):
            with profiler.profile_context(mib): spike(mib)
        summary = profiler.get_summary()
        print([summary.peak, *(s.memory["cpu"].peak_increase for s in summary.scopes.values())])
    """
    with hold(300):
        peak, *increases = run_script(tmp_path, source)
    assert increases == [about(20), about(10)]
    assert peak < 100 * MIB


def test_an_inner_scope_never_hides_an_outer_peak(profiler):
    with profiler.profile_context("outer"):
        spike(60)
        with profiler.profile_context("inner"):
            spike(10)
        with Profiler().profile_context("of another profiler"):
            pass
    assert on_cpu(profiler, "outer").peak_increase == about(60)
    assert on_cpu(profiler, "inner").peak_increase == about(10)
    assert set(profiler.get_summary().scopes) == {"outer", "inner"}


def test_recursion_counts_every_call_but_time_and_change_once(profiler):
    kept = []

    @profiler.profile_function
    def descend(depth):
        kept.append(hold(8))
        return descend(depth - 1) if depth else time.sleep(0.05)

    descend(4)
    summary = profiler.get_summary()
    assert summary.scopes["descend"].calls == 5
    assert 0.05 <= summary.scopes["descend"].seconds <= summary.seconds
    assert on_cpu(profiler, "descend").net_change == about(40)


def test_scopes_overlap_across_threads(profiler):
    spiked, overlapped = threading.Event(), threading.Event()

    @profiler.profile_function
    def first():
        spike(50)
        spiked.set()
        overlapped.wait()

    thread = threading.Thread(target=first)
    thread.start()
    spiked.wait()
    with profiler.profile_context("second"):
        overlapped.set()
        thread.join()
        spike(10)
    assert on_cpu(profiler, "first").peak_increase == about(50)
    assert on_cpu(profiler, "second").peak_increase == about(10)


def test_no_call_is_lost_between_threads(profiler):
    step = profiler.profile_function(lambda: None, name="step")
    threads = [threading.Thread(target=lambda: [step() for _ in range(2000)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    scope = profiler.get_summary().scopes["step"]
    assert (scope.calls, scope.open) == (8000, 0)


def test_concurrent_coroutines_are_measured_to_their_end(profiler):
    @profiler.profile_function
    async def serve(number):
        await asyncio.sleep(0.05)
        spike(20)
        return number

    async def main():
        async with profiler.profile_context("all"):
            return await asyncio.gather(serve(1), serve(2))

    assert inspect.iscoroutinefunction(serve)
    assert asyncio.run(main()) == [1, 2]
    assert profiler.get_summary().scopes["serve"].seconds >= 0.099  # Neither is the other's child.
    assert on_cpu(profiler, "serve").peak_increase == about(20)


def test_a_generator_is_measured_while_it_is_iterated(profiler):
    @profiler.profile_function
    def batches():
        spike((yield 1))
        yield 2

    iterator = batches()
    assert [next(iterator), iterator.send(20)] == [1, 2]
    del iterator
    assert profiler.get_summary().scopes["batches"].calls == 1
    assert on_cpu(profiler, "batches").peak_increase == about(20)


def test_a_generator_recurses_only_from_within_itself(profiler):
    @profiler.profile_function
    def batches(depth):
        yield from batches(depth - 1) if depth else [time.sleep(0.05)]

    training = batches(0)
    next(training)
    began = time.perf_counter()
    list(batches(3))
    elapsed = time.perf_counter() - began
    scope = profiler.get_summary().scopes["batches"]
    assert (scope.calls, scope.open) == (4, 1)
    assert 0.05 <= scope.seconds <= elapsed


def test_a_task_that_outlives_the_call_that_started_it_is_timed(profiler):
    @profiler.profile_function
    async def poll(again):
        task = asyncio.create_task(poll(False)) if again else None
        await asyncio.sleep(0 if again else 0.05)
        return task

    async def main():
        await (await poll(True))

    asyncio.run(main())
    assert profiler.get_summary().scopes["poll"].seconds >= 0.049


def test_an_async_generator_gets_what_is_sent_thrown_and_closed(profiler):
    seen = []

    @profiler.profile_function
    async def tokens():
        try:
            seen.append((yield 1))
            yield 2
        except KeyError:
            yield 3
        finally:
            seen.append("closed")

    async def main():
        stream = tokens()
        items = [await anext(stream), await stream.asend("sent"), await stream.athrow(KeyError())]
        await stream.aclose()
        return items + [item async for item in tokens()]

    assert asyncio.run(main()) == [1, 2, 3, 1, 2]
    assert seen == ["sent", "closed", None, "closed"]
    assert profiler.get_summary().scopes["tokens"].calls == 2


@pytest.mark.parametrize("error", [ValueError("x"), KeyboardInterrupt(), RuntimeError("no memory")])
def test_an_error_passes_through_and_the_scope_still_counts(profiler, error):
    @profiler.profile_function
    def fail():
        spike(20)
        raise error

    with pytest.raises(type(error)) as caught:
        fail()
    summary = profiler.get_summary()
    assert caught.value is error
    assert (summary.total_calls, summary.scopes["fail"].open, summary.ooms) == (1, 0, 0)
    assert on_cpu(profiler, "fail").peak_increase == about(20)


def test_an_open_scope_shows_its_peak_so_far(profiler):
    with profiler.profile_context("epoch"):
        spike(20)
        scope = profiler.get_summary().scopes["epoch"]
    assert (scope.calls, scope.open, scope.memory["cpu"].net_change) == (0, 1, None)
    assert scope.memory["cpu"].peak_increase == about(20)


def test_names_are_cleaned_and_capped_with_a_remainder(profiler):
    for name in ["a\nb\udc80", "x" * 1000, "", *range(MAX_SCOPES + 47), "a\nb\udc80"]:
        with profiler.profile_context(name):
            pass
    scopes = profiler.get_summary().scopes
    assert len(scopes) == MAX_SCOPES + 1
    assert (scopes["other"].calls, scopes["a b\ufffd"].calls, scopes["unnamed"].calls) == (50, 2, 1)
    assert max(map(len, scopes)) == MAX_LABEL_LENGTH


def test_passive_mode_resets_nothing_and_sees_only_new_highs(tmp_path):
    source = """
        profiler = Profiler(passive=True)
        for mib in (80, 20):
            with profiler.profile_context(mib): spike(mib)
        summary = profiler.get_summary()
        assert "lower bounds" in str(summary)
        mark = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        print([mark, *(scope.memory["cpu"].peak_increase for scope in summary.scopes.values())])
    """
    mark, new_high, under_the_mark = run_script(tmp_path, source)
    assert mark > 80 * MIB
    assert new_high == about(80)
    assert under_the_mark < 22 * MIB


def test_trimming_the_heap_shows_memory_that_malloc_reuses(tmp_path):
    source = """
        profiler = Profiler(trim_heap=True)
        for _ in range(5):
            with profiler.profile_context("step"): b"x" * (16 * MIB + len(sys.argv))
        print(profiler.get_summary().scopes["step"].memory["cpu"].last_peak_increase)
    """
    assert run_script(tmp_path, source) == about(16)


def test_the_summary_covers_the_profilers_own_life():
    with Profiler().profile_context("earlier"):
        spike(200)
    profiler = Profiler()
    with contextlib.closing(hold(30)) as shrinking:
        with profiler.profile_context("grow"):
            kept = hold(12)
        with profiler.profile_context("shrink"):
            shrinking.close()
    summary = profiler.get_summary()
    baseline = summary.devices["cpu"].baseline
    assert (summary.functions_profiled, summary.total_calls) == (2, 2)
    assert (summary.peak - baseline, summary.change) == (about(42), about(len(kept) / MIB))
    assert baseline - MIB < summary.average < summary.peak
    assert summary.snapshots[0].used["cpu"] - baseline == about(0)
    rows = {line.split()[0]: line.split() for line in str(summary).splitlines() if line}
    assert (rows["grow"][-2][:2], rows["grow"][-1]) == ("+1", "MiB")
    assert float(rows["shrink"][-2]) == pytest.approx(-30, abs=2)


def test_a_profiler_can_be_pickled_with_the_model_that_holds_it(profiler):
    copy = pickle.loads(pickle.dumps(profiler))
    with copy.profile_context("step"):
        pass
    assert (copy.get_summary().total_calls, profiler.get_summary().total_calls) == (1, 0)
