"""Small kernels on buffers in shared memory, as modules and as logs."""

from tiny_logs import under

ONLY_THESE = (
    "--rule",
    "buffers-*,buffer-misplaced,partition-*,use-after-*,*-race,proxy-*,ordering-*",
)
MEMBAR, FENCES = "triton-nvidia-gpu-membar", "triton-nvidia-gpu-proxy-fence-insertion"
ALLOCATE = "allocate-shared-memory-nv"

_ALIASES = {
    "#one": "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [LANES], warpsPerCTA = [4], order = [0]}>",
    "#four": "#ttg.blocked<{sizePerThread = [4], threadsPerWarp = [LANES], warpsPerCTA = [4], order = [0]}>",
    "#two": "#ttg.blocked<{sizePerThread = [2], threadsPerWarp = [LANES], warpsPerCTA = [4], order = [0]}>",
    "#rows": "#ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>",
    "#lanes": "#ttg.blocked<{sizePerThread = [1, 64], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>",
    "#plain": "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>",
    "#tma": "#ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>",
    "#tmem": "#ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = 1>",
    "#smem": "#ttg.shared_memory",
}
_TYPES = {
    "ONE": "tensor<512xf32, #one>",
    "TWO": "tensor<512xf32, #two>",
    "FOUR": "tensor<512xf32, #four>",
    "HALF": "tensor<256xf32, #one>",
    "POINTERS": "tensor<512x!tt.ptr<f32>, #four>",
    "ROW": "!ttg.memdesc<512xf32, #plain, #smem, mutable>",
    "PART": "!ttg.memdesc<256xf32, #plain, #smem, mutable, 512>",
    "RING": "!ttg.memdesc<3x512xf32, #plain, #smem, mutable>",
    "MBARRIER": "!ttg.memdesc<1xi64, #plain, #smem, mutable>",
    "TILE": "tensor<64x64xf16, #rows>",
    "STAGE": "!ttg.memdesc<64x64xf16, #tma, #smem, mutable>",
    "DESCRIPTOR": "!tt.tensordesc<64x64xf16, #tma>",
    "SUMS": "tensor<128x64xf32, #lanes>",
    "TMEM": "!ttg.memdesc<128x64xf32, #tmem, #ttng.tensor_memory, mutable>",
}
_PARAMETERS = {
    "%one": "ONE",
    "%two": "TWO",
    "%four": "FOUR",
    "%half": "HALF",
    "%pointers": "POINTERS",
    "%tile": "TILE",
    "%sums": "SUMS",
    "%descriptor": "DESCRIPTOR",
    "%n": "i32",
    "%flag": "i1",
}


def kernel(body, target="cuda:90", functions="", shared=32768, attributes=""):
    """A module round `body`, in which capitals stand for types. It has only what the body names."""
    lines = [line.removeprefix("    ") for line in body.strip("\n").rstrip().split("\n")]
    text = "\n".join(lines) + functions
    names = {word.strip(",:()[]") for word in text.replace("(", " ").replace("[", " ").split()}
    constants = [f"%c{n} = arith.constant {n} : i32" for n in range(4) if f"%c{n}" in names]
    constants += ["%true = arith.constant true"] * ("%true" in names)
    parameters = ", ".join(
        f"{name}: {type_}" for name, type_ in _PARAMETERS.items() if name in names
    )
    lanes = 64 if target.startswith("hip") else 32
    placed = f", ttg.shared = {shared} : i32" * ("allocation.offset" in text)
    text = "\n".join(
        [
            f'module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32{placed},'
            f' ttg.target = "{target}", "ttg.threads-per-warp" = {lanes} : i32{attributes}}} {{',
            f"  tt.func public @kernel({parameters}) {{",
            *(f"    {line}" for line in [*constants, *lines, "tt.return"]),
            f"  }}{functions}",
            "}\n",
        ]
    )
    for name, type_ in _TYPES.items():
        text = text.replace(name, type_)
    aliases = [f"{name} = {value}\n" for name, value in _ALIASES.items() if name in text]
    return "".join(aliases).replace("LANES", str(lanes)) + text


def log(name, after, before=None):
    """The log of one pass, which changes nothing unless it is given a `before`."""
    return under("Before", name, before or after) + under("Before", "cse", after)


def log_of_membar(before):
    """The log of a membar pass that adds only a barrier at the end."""
    return log(MEMBAR, before.replace("tt.return", "ttg.barrier local\ntt.return", 1), before)


def allocate(name, offset, type_="ROW"):
    return f"{name} = ttg.local_alloc {{allocation.offset = {offset} : i32}} : () -> {type_}"


def store(value, buffer, type_="ROW"):
    return f"ttg.local_store %{value}, {buffer} : {value.upper()} -> {type_}"


def load(name, buffer, tensor, type_="ROW"):
    return f"{name} = ttg.local_load {buffer} : {type_} -> {tensor.upper()}"


def dot_and_refill(warps, attribute="", barrier=""):
    """The products of all warp groups read a buffer, which is then filled again."""
    mma = f"#ttg.nvidia_mma<{{versionMajor = 3, versionMinor = 0, warpsPerCTA = [{warps}, 1], instrShape = [16, 64, 16]}}>"
    sums = f"tensor<64x64xf32, {mma}>"
    body = f"""
    {allocate("%s", 0, "STAGE")}
    %z = arith.constant dense<0.000000e+00> : {sums}
    %d = ttng.warp_group_dot %s, %s, %z {{isAsync = true}} : STAGE * STAGE -> {sums}
    %e = ttng.warp_group_dot_wait %d {{pendings = 0 : i32{attribute}}} : {sums}
    {barrier}
    {store("tile", "%s", "STAGE")}"""
    text = kernel(body).replace('"ttg.num-warps" = 4', f'"ttg.num-warps" = {warps}')
    return text.replace("warpsPerCTA = [4, 1]", f"warpsPerCTA = [{warps}, 1]")
