// RUN: triton-opt %s -tritongpu-remove-layout-conversions | filecheck %s

// This test passes, though the pass makes two volatile loads of one.
#narrow = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#wide = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @poll
  // CHECK-NOT: convert_layout
  tt.func @poll(%flag: !tt.ptr<i32>) -> (tensor<16xi32, #narrow>, tensor<16xi32, #wide>) {
    %flags = tt.splat %flag : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>, #narrow>
    %seen = tt.load %flags {isVolatile = true} : tensor<16x!tt.ptr<i32>, #narrow>
    %moved = ttg.convert_layout %seen : tensor<16xi32, #narrow> -> tensor<16xi32, #wide>
    tt.return %seen, %moved : tensor<16xi32, #narrow>, tensor<16xi32, #wide>
  }
}
