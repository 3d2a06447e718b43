"""Each trained model, once compiled, gives the bits that its source does."""

import platform

import runtimes
import trained

import tenon


def results(path, samples, threads):
    """One session runs all the samples, so that recurrent state counts too."""
    run = runtimes.start_tenon(runtimes.Job(path, [], threads))
    return [trained.bits(run(sample)) for sample in samples]


def test_compiled_models_give_their_sources_bits(test_data, tmp_path, monkeypatch):
    sources = sorted(path for path in test_data.glob("models/*") if path.suffix in (".tflite", ".onnx"))
    compiled = tmp_path / "model.tenon"
    with_graph = 0
    for source in sources:
        samples = trained.samples(test_data, source.name, 2)
        with_graph += tenon.compile(source, compiled, threads=1).has_graph
        original, model = tenon.load(source), tenon.load(compiled)
        assert (model.inputs, model.outputs) == (original.inputs, original.outputs), source.name
        for threads in (1, 3):
            assert results(compiled, samples, threads) == results(source, samples, threads), (source.name, threads)
        with monkeypatch.context() as patch:
            patch.setenv("TENON_CPU_ISA", "sse4" if platform.machine() == "x86_64" else "neon")
            assert results(compiled, samples, 1) == results(source, samples, 1), source.name
    assert with_graph > 0.75 * len(sources)
