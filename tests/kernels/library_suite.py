"""Tests of the real packages liger-kernel and fla-core, written as for a machine with a GPU."""

import torch


def test_liger_rms_norm():
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    x = torch.randn(4, 256, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    weight = torch.nn.Parameter(torch.ones(256).to("cuda", torch.bfloat16))
    y = LigerRMSNormFunction.apply(x, weight, 1e-6)
    y.sum().backward()
    torch.testing.assert_close(y, torch.nn.functional.rms_norm(x, [256], weight, 1e-6))


def test_fla_recurrent_hgrn():
    from fla.ops.hgrn import fused_recurrent_hgrn

    x, gate = torch.randn(2, 1, 16, 64).cuda()
    out, _ = fused_recurrent_hgrn(x, gate)
    assert torch.allclose(out[:, 0], x[:, 0])
