// expect: refuted concat-fill-dropped
// Padding goes into a sum that a loop carries, and its fill is gone.
module attributes {hacc.target = #hacc.target<"Ascend950PR_9579">} {
  func.func @looped_acc(%arg0: memref<?xi8>, %arg1: memref<?xi8>, %arg2: memref<?xf32> {tt.tensor_kind = 0 : i32}, %arg3: memref<?xf32> {tt.tensor_kind = 0 : i32}, %arg4: memref<?xf32> {tt.tensor_kind = 1 : i32}, %arg5: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32, %arg10: i32, %arg11: i32) attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = "local", mix_mode = "aiv", parallel_mode = "simd"} {
    %c-3 = arith.constant -3 : index
    %c5 = arith.constant 5 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c3 = arith.constant 3 : index
    %c0_i32 = arith.constant 0 : i32
    %c4_i32 = arith.constant 4 : i32
    %0 = tensor.empty() : tensor<4x8xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<4x8xf32>) -> tensor<4x8xf32>
    %2 = scf.for %arg12 = %c0_i32 to %arg5 step %c4_i32 iter_args(%arg13 = %1) -> (tensor<4x8xf32>)  : i32 {
      %3 = arith.index_cast %arg12 : i32 to index
      %4 = arith.muli %3, %c3 : index
      %reinterpret_cast_0 = memref.reinterpret_cast %arg2 to offset: [%4], sizes: [4, 8], strides: [3, 1] : memref<?xf32> to memref<4x8xf32, strided<[3, 1], offset: ?>>
      %alloc = memref.alloc() : memref<4x8xf32>
      %5 = arith.addi %3, %c4 : index
      %6 = arith.index_cast %arg5 : i32 to index
      %7 = arith.maxsi %3, %6 : index
      %8 = arith.minsi %5, %7 : index
      %9 = arith.subi %8, %3 : index
      %10 = arith.minsi %9, %c4 : index
      %11 = arith.maxsi %10, %c0 : index
      %subview = memref.subview %reinterpret_cast_0[0, 0] [%11, 3] [1, 1] : memref<4x8xf32, strided<[3, 1], offset: ?>> to memref<?x3xf32, strided<[3, 1], offset: ?>>
      %subview_1 = memref.subview %alloc[0, 0] [%11, 3] [1, 1] : memref<4x8xf32> to memref<?x3xf32, strided<[8, 1]>>
      memref.copy %subview, %subview_1 : memref<?x3xf32, strided<[3, 1], offset: ?>> to memref<?x3xf32, strided<[8, 1]>>
      %12 = arith.muli %3, %c5 : index
      %13 = arith.addi %12, %c-3 : index
      %reinterpret_cast_2 = memref.reinterpret_cast %arg3 to offset: [%13], sizes: [4, 8], strides: [5, 1] : memref<?xf32> to memref<4x8xf32, strided<[5, 1], offset: ?>>
      %subview_3 = memref.subview %reinterpret_cast_2[0, 3] [%11, 5] [1, 1] : memref<4x8xf32, strided<[5, 1], offset: ?>> to memref<?x5xf32, strided<[5, 1], offset: ?>>
      %subview_4 = memref.subview %alloc[0, 3] [%11, 5] [1, 1] : memref<4x8xf32> to memref<?x5xf32, strided<[8, 1], offset: 3>>
      memref.copy %subview_3, %subview_4 : memref<?x5xf32, strided<[5, 1], offset: ?>> to memref<?x5xf32, strided<[8, 1], offset: 3>>
      %14 = bufferization.to_tensor %alloc restrict writable : memref<4x8xf32>
      %15 = arith.addf %arg13, %14 : tensor<4x8xf32>
      scf.yield %15 : tensor<4x8xf32>
    }
    %reinterpret_cast = memref.reinterpret_cast %arg4 to offset: [0], sizes: [4, 8], strides: [8, 1] : memref<?xf32> to memref<4x8xf32, strided<[8, 1]>>
    bufferization.materialize_in_destination %2 in writable %reinterpret_cast : (tensor<4x8xf32>, memref<4x8xf32, strided<[8, 1]>>) -> ()
    return
  }
}
