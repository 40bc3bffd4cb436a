// expect: refuted lowering-wrong-element
module attributes {ttg.global_scratch_memory_alignment = 1 : i32, ttg.global_scratch_memory_size = 0 : i32, "ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.shared = 0 : i32, ttg.target = "cuda:90", ttg.tensor_memory_size = 0 : i32, "ttg.threads-per-warp" = 32 : i32, "ttg.total-num-warps" = 1 : i32, "ttng.two-ctas" = false} {
  llvm.mlir.global external @global_smem() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
  llvm.func @split_lanes_sum(%109: !llvm.struct<(f32)>, %arg3: !llvm.ptr<1>, %arg4: !llvm.ptr<1>) {
    %110 = llvm.extractvalue %109[0] : !llvm.struct<(f32)>
    %157 = llvm.mlir.constant(2 : i32) : i32
    %158 = llvm.mlir.constant(31 : i32) : i32
    %159 = llvm.bitcast %110 : f32 to i32
    %160 = llvm.mlir.constant(-1 : i32) : i32
    %161 = nvvm.shfl.sync  bfly %160, %159, %157, %158 : i32 -> i32
    %162 = llvm.bitcast %161 : i32 to f32
    %163 = llvm.fadd %110, %162 : f32
    %164 = llvm.mlir.constant(1 : i32) : i32
    %165 = llvm.mlir.constant(31 : i32) : i32
    %166 = llvm.bitcast %163 : f32 to i32
    %167 = llvm.mlir.constant(-1 : i32) : i32
    %168 = nvvm.shfl.sync  bfly %167, %166, %164, %165 : i32 -> i32
    %169 = llvm.bitcast %168 : i32 to f32
    %170 = llvm.fadd %163, %169 : f32
    %171 = llvm.mlir.undef : !llvm.struct<(f32)>
    %172 = llvm.insertvalue %170, %171[0] : !llvm.struct<(f32)>
    llvm.return
  }
}
