"""`pytest -m gpu`. The CPU, which the other tests vouch for, gives the expected values."""

import numpy as np
import pytest
import torch

import unet_fiji_bridge as bridge
from unet_fiji_bridge.freiburg.graph import graph_of
from unet_fiji_bridge.freiburg.paper_network import Architecture, paper_network
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.classic.inference import Inference, frozen_copy
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.devices import Device, choose_device
from unet_fiji_bridge.unet.muon import Muon

HAS_GPU = torch.cuda.is_available() or torch.backends.mps.is_available()
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="needs a CUDA or Apple GPU")]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(scope="module")
def examples():
    rng = np.random.default_rng(0)
    return [nuclei(rng) for _ in range(6)]


@pytest.fixture(scope="module")
def model(examples):
    return bridge.train(examples[1:], steps=200)


@pytest.fixture
def limit_memory():
    def limit(count):
        torch.cuda.empty_cache()
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + count) / total)

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_the_gpu_is_chosen_by_itself():
    assert "CPU" not in str(choose_device())


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_model_trained_on_the_gpu_works_there_and_on_the_cpu(examples, model, device):
    assert bridge.evaluate(examples[0], model=model, device=device).overall.segmentation[0.5].ap > 0.85


def test_in_float32_the_gpu_gives_the_cpus_probabilities(examples, model):
    on_gpu, on_cpu = (
        bridge.segment(examples[0][0], model=model, device=device, precision="float32", probabilities=True)
        for device in ("auto", "cpu")
    )
    np.testing.assert_allclose(on_gpu.probabilities, on_cpu.probabilities, atol=1e-4)


def test_a_training_resumes_on_the_gpu(examples, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("unet_fiji_bridge.unet.trainer.Trainer._validate", interrupt)
        with pytest.raises(KeyboardInterrupt):
            bridge.train(examples[1:], tmp_path / "model.h5", steps=200)
    resumed = bridge.train(examples[1:], tmp_path / "model.h5", resume=True)
    assert bridge.evaluate(examples[0], model=resumed).overall.segmentation[0.5].ap > 0.85


def test_the_papers_method_learns_on_the_gpu(examples):
    model = bridge.train(examples[1:], method="classic", levels="2", width=16, learning_rate=1e-3, steps=400)
    assert bridge.evaluate(examples[0], model=model).overall.pixel_iou > 0.7


def test_replayed_steps_of_muon_equal_the_cpus():
    def after_steps(device):
        generator = torch.Generator().manual_seed(0)
        shapes = [(8, 4, 3, 3), (16, 16, 3, 3)]
        kernels = [torch.randn(shape, generator=generator).to(device) for shape in shapes]
        optimizer = Muon(kernels, lr=0, momentum=0.9, weight_decay=0.05)
        for kernel in kernels:
            kernel.grad = torch.zeros_like(kernel)
        for step in range(8):
            optimizer.param_groups[0]["lr"] = 0.02 * step
            for kernel in kernels:
                kernel.grad.copy_(torch.randn(kernel.shape, generator=generator))
            optimizer.step()
        return [kernel.cpu() for kernel in kernels]

    torch.testing.assert_close(after_steps(choose_device().where), after_steps("cpu"), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("levels", "shape"), [((3, 3), (300, 400)), ((1, 2, 2), (20, 90, 100))])
def test_the_papers_network_gives_the_cpus_scores_over_many_tiles(levels, shape):
    graph = graph_of(paper_network(Architecture(levels, 8)), len(levels), "test", "data3")
    network, pixels = (
        Network(graph, 1).initialize(0),
        np.random.default_rng(0).random((1, *shape), np.float32),
    )

    def scores(device):
        inference = Inference(frozen_copy(network, device), device)
        return inference.scores(pixels, inference.passes(shape, lambda s: inference.seamless_tiles(s, 1)))

    expected = scores(Device(torch.device("cpu"), torch.float32))
    np.testing.assert_allclose(scores(choose_device("auto", "float32", len(shape))), expected, atol=1e-4)


@needs_cuda
def test_after_running_out_of_memory_smaller_tiles_give_the_same_objects(examples, model, limit_memory):
    mosaic = np.tile(examples[0][0], (10, 10))
    expected = bridge.segment(mosaic, model=model, precision="float32").labels
    limit_memory(2**28)
    failures = torch.cuda.memory_stats()["num_ooms"]
    found = bridge.segment(mosaic, model=model, precision="float32").labels
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert found.max() == expected.max() > 1000
    assert np.mean((found > 0) == (expected > 0)) > 0.9999
