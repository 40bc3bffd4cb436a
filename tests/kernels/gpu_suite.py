"""A user's tests, written for a machine with a GPU."""
# ruff: noqa: N803

import threading

import pytest
import torch
import triton
import triton.language as tl
from torch.utils.checkpoint import checkpoint
from triton._C.libtriton import amd

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@triton.jit
def double(source, result, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(result + at, tl.load(source + at) * 2)


def doubled(x):
    assert x.is_cuda
    assert x.device == triton.runtime.driver.active.get_active_torch_device()
    with torch.cuda.device(x.device):
        result = torch.empty(x.shape, dtype=x.dtype, device=x.device)
        double[(1,)](x, result, BLOCK=x.numel())
    return result


class Double(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda")
    def forward(ctx, x):
        return doubled(x)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, gradient):
        return doubled(gradient.half()).float()


@torch.library.custom_op("suite::doubled", mutates_args=(), device_types="cuda")
def doubled_op(x: torch.Tensor) -> torch.Tensor:
    return doubled(x)


def test_comparison():
    x = torch.ones(64, device="cuda")
    torch.testing.assert_close(doubled(x), 2 * x)


def test_backward():
    Double.apply(torch.ones(64).cuda().requires_grad_()).sum().backward()


def test_unaligned_view():
    doubled_op(torch.ones(65, device="cuda:0")[1:])


def test_tensors_know_their_side():
    host = torch.ones(4)
    gpu = host.to("cuda")
    gpu += 1
    assert host.tolist() == [1] * 4
    on_gpu = [gpu, gpu[1:], gpu * 2, host.to(gpu), host.to(0), torch.zeros_like(gpu), gpu.half()]
    on_gpu += [torch.nn.Linear(2, 2).cuda().weight, torch.nn.Linear(2, 2).to("cuda").bias]
    on_gpu += [torch.rand(2, device="cuda", generator=torch.Generator("cuda").manual_seed(1))]
    on_gpu += [host.type_as(gpu), torch.as_tensor(host, device="cuda")]
    with torch.device("cuda"):
        on_gpu.append(torch.ones(2))
    thread = threading.Thread(target=lambda: on_gpu.append(torch.ones(2, device="cuda")))
    thread.start()
    thread.join()
    assert [str(x.device) for x in on_gpu] == ["cuda:0"] * 14
    on_host = [host, host[1:], host + 1, gpu.cpu(), gpu.to(host), gpu.to("cpu", torch.half)]
    assert [str(x.device) for x in on_host] == ["cpu"] * 6
    with torch.autocast("cuda"):
        assert (gpu[None] @ gpu[:, None]).dtype == torch.float16


def test_checkpoint():
    x = torch.zeros(64, device="cuda", requires_grad=True)
    checkpoint(lambda x: Double.apply(x.sin()) + x.exp(), x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [1] * 64  # of the `exp` alone


def test_what_only_a_build_for_the_gpu_has():
    x = torch.full((8, 8), 128.0, device="cuda", dtype=torch.half)
    assert torch.mm(x, x, out_dtype=torch.float32).unique().tolist() == [2**17]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        doubled(x)
    graph.replay()
    amd.hipblas.HipblasLt(x).matmul(x, x, x)


def test_the_gpu_is_the_target():
    assert torch.accelerator.current_accelerator() == torch.device("cuda")
    assert torch.get_device_module() is torch.cuda
    target = triton.runtime.driver.active.get_current_target()
    assert (torch.version.hip is None) == (target.backend == "cuda")
    assert torch.cuda.get_device_properties(0).warp_size == target.warp_size


def test_broken_before_a_launch():
    assert torch.ones(2, device="cuda").sum() == 3
