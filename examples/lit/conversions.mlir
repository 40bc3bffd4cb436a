// RUN: triton-opt %s -split-input-file -verify-diagnostics -tritongpu-remove-layout-conversions 2>&1 | filecheck %s

#narrow = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#wide = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-NOT: IR Dump
  // CHECK-LABEL: @range_is_made_again
  // CHECK-NOT: convert_layout
  // CHECK: tt.return
  tt.func @range_is_made_again() -> tensor<512xi32, #wide> {
    %range = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32, #narrow>
    %moved = ttg.convert_layout %range : tensor<512xi32, #narrow> -> tensor<512xi32, #wide>
    tt.return %moved : tensor<512xi32, #wide>
  }
}

// -----

#narrow = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#wide = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32} {
  tt.func @encodings_differ(%a: tensor<512xi32, #narrow>, %b: tensor<512xi32, #wide>) {
    // expected-error @below {{requires the same}}
    %sum = "arith.addi"(%a, %b) : (tensor<512xi32, #narrow>, tensor<512xi32, #wide>) -> tensor<512xi32, #wide>
    tt.return
  }
}
