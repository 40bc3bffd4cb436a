#linear = #ttg.linear<{register = [], lane = [[0, 1], [1, 0], [0, 2], [2, 0], [4, 0]], warp = [], block = []}>
module attributes {ttg.global_scratch_memory_alignment = 1 : i32, ttg.global_scratch_memory_size = 0 : i32, "ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.shared = 0 : i32, ttg.target = "cuda:90", ttg.tensor_memory_size = 0 : i32, "ttg.threads-per-warp" = 32 : i32, "ttg.total-num-warps" = 1 : i32, "ttng.two-ctas" = false} {
  tt.func public @split_lanes_sum(%in0: tensor<8x4xf32, #linear>) {
    %11 = "tt.reduce"(%in0) <{axis = 1 : i32}> ({
    ^bb0(%arg3: f32 , %arg4: f32 ):
      %15 = arith.addf %arg3, %arg4 : f32
      tt.reduce.return %15 : f32
    }) : (tensor<8x4xf32, #linear>) -> tensor<8xf32, #ttg.slice<{dim = 1, parent = #linear}>>
    tt.return
  }
}
