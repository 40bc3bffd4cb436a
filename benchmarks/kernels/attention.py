"""Attention: causal, paged, backward and linear."""

import triton
import triton.language as tl
from catalogue import launch


@triton.jit
def _attend(out, high, total, scores, values):
    higher = tl.maximum(high, tl.max(scores, 1))
    weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(high - higher)
    out = tl.dot(weights.to(values.dtype), values, out * decay[:, None])
    return out, higher, total * decay + tl.sum(weights, 1)


@triton.jit
def _nothing_attended(m: tl.constexpr, d: tl.constexpr):
    high = tl.full([m], float("-inf"), tl.float32)
    return tl.zeros([m, d], tl.float32), high, tl.zeros([m], tl.float32)


@launch("*bf16 *bf16 *bf16 *bf16 *fp32 fp32 i32 i32", num_warps=8, num_stages=2)
@triton.jit
def flash_causal(
    q,
    k,
    v,
    o,
    lse,
    scale,
    n,
    pitch,
    m: tl.constexpr = 128,
    b: tl.constexpr = 64,
    d: tl.constexpr = 64,
):
    head, first = tl.program_id(1).to(tl.int64) * pitch, tl.program_id(0) * m
    rows, dims = first + tl.arange(0, m), tl.arange(0, d)
    queries = tl.load(q + head + rows[:, None] * d + dims[None, :], rows[:, None] < n, 0.0)
    out, high, total = _nothing_attended(m, d)
    for on_diagonal in tl.static_range(2):
        for start in range(first * on_diagonal, first + m * on_diagonal, b):
            columns = tl.multiple_of(start, b) + tl.arange(0, b)
            scores = tl.dot(queries, tl.load(k + head + columns[None, :] * d + dims[:, None]))
            scores *= scale
            if on_diagonal:
                scores += tl.where(rows[:, None] >= columns[None, :], 0, -1.0e6)
            values = tl.load(v + head + columns[:, None] * d + dims[None, :])
            out, high, total = _attend(out, high, total, scores, values)
    tl.store(lse + tl.program_id(1) * n + rows, high + tl.log2(total), rows < n)
    tl.store(o + head + rows[:, None] * d + dims[None, :], out / total[:, None], rows[:, None] < n)


@launch("*fp16 *fp16 *fp16 *fp16 fp32 i32", releases=r"3\.[4-8]\.")
@triton.jit
def flash_block_pointers(q, k, v, o, scale, n, m: tl.constexpr = 64, d: tl.constexpr = 64):
    first = tl.program_id(0) * m
    queries = tl.load(tl.make_block_ptr(q, (n, d), (d, 1), (first, 0), (m, d), (1, 0)))
    keys = tl.make_block_ptr(k, (d, n), (1, d), (0, 0), (d, m), (0, 1))
    values = tl.make_block_ptr(v, (n, d), (d, 1), (0, 0), (m, d), (1, 0))
    out, high, total = _nothing_attended(m, d)
    for start in range(0, first + m, m):
        scores = tl.dot(queries, tl.load(keys, boundary_check=(1,), padding_option="zero")) * scale
        seen = first + tl.arange(0, m)[:, None] >= start + tl.arange(0, m)[None, :]
        scores = tl.where(seen, scores, float("-inf"))
        out, high, total = _attend(out, high, total, scores, tl.load(values, boundary_check=(0,)))
        keys, values = tl.advance(keys, (0, m)), tl.advance(values, (m, 0))
    result = tl.make_block_ptr(o, (n, d), (d, 1), (first, 0), (m, d), (1, 0))
    tl.store(result, (out / total[:, None]).to(tl.float16), boundary_check=(0,))


@launch("*fp16 *fp16 *fp16 *fp16 fp32 i32", num_stages=2)
@triton.jit
def flash_descriptors(q, k, v, o, scale, n, m: tl.constexpr = 128, d: tl.constexpr = 64):
    first, head = tl.program_id(0) * m, tl.program_id(1)
    queries = tl.make_tensor_descriptor(q, [8, n, d], [n * d, d, 1], [1, m, d])
    keys = tl.make_tensor_descriptor(k, [8, n, d], [n * d, d, 1], [1, 64, d])
    values = tl.make_tensor_descriptor(v, [8 * n, d], [d, 1], [64, d])
    query = queries.load([head, first, 0]).reshape(m, d)
    out, high, total = _nothing_attended(m, d)
    for start in range(0, n, 64):
        scores = tl.dot(query, keys.load([head, start, 0]).reshape(64, d).T) * scale
        out, high, total = _attend(out, high, total, scores, values.load([head * n + start, 0]))
    result = tl.make_tensor_descriptor(o, [8, n, d], [n * d, d, 1], [1, m, d])
    result.store([head, first, 0], (out / total[:, None]).to(tl.float16)[None, :, :])


@launch("*fp16 *fp8e5 *fp8e5 *fp16 *i32 *i32 fp32 ~i32")
@triton.jit
def paged_decode(
    q, k, v, o, pages, lengths, scale, most_pages, h: tl.constexpr = 16, d: tl.constexpr = 128
):
    sequence = tl.program_id(0)
    length = tl.load(lengths + sequence)
    if length == 0:
        return
    at = (sequence * h + tl.arange(0, h)[:, None]) * d + tl.arange(0, d)[None, :]
    queries = tl.load(q + at)
    out, high, total = _nothing_attended(h, d)
    for start in range(0, length, 32):
        tokens = start + tl.arange(0, 32)
        page = tl.load(pages + sequence * most_pages + tokens // 16, tokens < length, 0)
        slots = (page.to(tl.int64) * 16 + tokens % 16)[:, None] * d + tl.arange(0, d)[None, :]
        keys = tl.load(k + slots, tokens[:, None] < length, 0.0).to(tl.float16)
        scores = tl.where(tokens[None, :] < length, tl.dot(queries, keys.T) * scale, float("-inf"))
        values = tl.load(v + slots, tokens[:, None] < length, 0.0).to(tl.float16)
        out, high, total = _attend(out, high, total, scores, values)
    tl.store(o + at, out / total[:, None])


@launch("*bf16 *bf16 *bf16 *fp32 *bf16 *fp32 ~i32 ~i32", num_stages=1)
@triton.jit
def gated_linear_attention(
    q, k, v, gates, o, states, chunks, resumes, t: tl.constexpr = 64, d: tl.constexpr = 64
):
    steps, dims = tl.arange(0, t), tl.arange(0, d)
    state = tl.zeros([d, d], tl.float32)
    if resumes:
        state = tl.load(states + dims[:, None] * d + dims[None, :])
    for chunk in range(chunks):
        at = (chunk * t + steps[:, None]) * d + dims[None, :]
        queries, keys, values = tl.load(q + at), tl.load(k + at), tl.load(v + at)
        gate = tl.cumsum(tl.load(gates + chunk * t + steps), 0)
        scores = tl.dot(queries, keys.T) * tl.exp(gate[:, None] - gate[None, :])
        scores = tl.where(steps[:, None] >= steps[None, :], scores, 0.0).to(tl.bfloat16)
        earlier = tl.dot(queries, state.to(tl.bfloat16)) * tl.exp(gate)[:, None]
        tl.store(o + at, earlier + tl.dot(scores, values))
        state = state * tl.exp(tl.min(gate)) + tl.dot(keys.T, values)
    tl.store(states + dims[:, None] * d + dims[None, :], state)


@launch("*fp16 *fp16 *fp16 *fp16 *fp32 *fp32 *fp16 *fp16 i32", num_stages=2)
@triton.jit
def flash_backward(q, k, v, do, lse, dq, dk, dv, n, t: tl.constexpr = 64):
    steps = tl.arange(0, t)
    tile = steps[:, None] * t + steps[None, :]
    own = tl.program_id(0) * t * t + tile
    keys, values = tl.load(k + own), tl.load(v + own)
    key_sum, value_sum = tl.zeros([t, t], tl.float32), tl.zeros([t, t], tl.float32)
    start = tl.program_id(0) * t
    for _ in range(tl.program_id(0), n // t):
        start = tl.multiple_of(start, t)
        queries, upstream = tl.load(q + start * t + tile), tl.load(do + start * t + tile)
        weights = tl.exp2(tl.dot(queries, keys.T) - tl.load(lse + start + steps)[:, None])
        value_sum += tl.dot(weights.to(tl.float16).T, upstream)
        slopes = tl.dot(upstream, values.T)
        slopes = (weights * (slopes - tl.sum(weights * slopes, 1)[:, None])).to(tl.float16)
        key_sum += tl.dot(slopes.T, queries)
        tl.atomic_add(dq + start * t + tile, tl.dot(slopes, keys), sem="relaxed")
        start += t
    tl.store(dk + own, key_sum)
    tl.store(dv + own, value_sum)
