// expect: refuted concat-fill-dropped
// A reduction over the rows takes in the padded ones.
module attributes {hacc.target = #hacc.target<"Ascend950PR_9579">} {
  func.func @reduced(%arg0: memref<?xi8>, %arg1: memref<?xi8>, %arg2: memref<?xf32> {tt.tensor_kind = 0 : i32}, %arg3: memref<?xf32> {tt.tensor_kind = 0 : i32}, %arg4: memref<?xf32> {tt.tensor_kind = 1 : i32}, %arg5: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32, %arg10: i32, %arg11: i32) attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = "local", mix_mode = "aiv", parallel_mode = "simd"} {
    %c-6 = arith.constant -6 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c8 = arith.constant 8 : index
    %c0 = arith.constant 0 : index
    %reinterpret_cast = memref.reinterpret_cast %arg2 to offset: [0], sizes: [8, 16], strides: [6, 1] : memref<?xf32> to memref<8x16xf32, strided<[6, 1]>>
    %alloc = memref.alloc() : memref<8x16xf32>
    %0 = arith.index_cast %arg5 : i32 to index
    %1 = arith.maxsi %0, %c0 : index
    %2 = arith.minsi %1, %c8 : index
    %3 = arith.minsi %2, %c8 : index
    %4 = arith.maxsi %3, %c0 : index
    %subview = memref.subview %reinterpret_cast[0, 0] [%4, 6] [1, 1] : memref<8x16xf32, strided<[6, 1]>> to memref<?x6xf32, strided<[6, 1]>>
    %subview_0 = memref.subview %alloc[0, 0] [%4, 6] [1, 1] : memref<8x16xf32> to memref<?x6xf32, strided<[16, 1]>>
    memref.copy %subview, %subview_0 : memref<?x6xf32, strided<[6, 1]>> to memref<?x6xf32, strided<[16, 1]>>
    %reinterpret_cast_1 = memref.reinterpret_cast %arg3 to offset: [%c-6], sizes: [8, 16], strides: [10, 1] : memref<?xf32> to memref<8x16xf32, strided<[10, 1], offset: ?>>
    %subview_2 = memref.subview %reinterpret_cast_1[0, 6] [%4, 10] [1, 1] : memref<8x16xf32, strided<[10, 1], offset: ?>> to memref<?x10xf32, strided<[10, 1], offset: ?>>
    %subview_3 = memref.subview %alloc[0, 6] [%4, 10] [1, 1] : memref<8x16xf32> to memref<?x10xf32, strided<[16, 1], offset: 6>>
    memref.copy %subview_2, %subview_3 : memref<?x10xf32, strided<[10, 1], offset: ?>> to memref<?x10xf32, strided<[16, 1], offset: 6>>
    %5 = bufferization.to_tensor %alloc restrict writable : memref<8x16xf32>
    %6 = tensor.empty() : tensor<16xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<16xf32>) -> tensor<16xf32>
    %reduced = linalg.reduce ins(%5 : tensor<8x16xf32>) outs(%7 : tensor<16xf32>) dimensions = [0] 
      (%in: f32, %init: f32) {
        %8 = arith.addf %in, %init : f32
        linalg.yield %8 : f32
      }
    %reinterpret_cast_4 = memref.reinterpret_cast %arg4 to offset: [0], sizes: [16], strides: [1] : memref<?xf32> to memref<16xf32, strided<[1]>>
    bufferization.materialize_in_destination %reduced in writable %reinterpret_cast_4 : (tensor<16xf32>, memref<16xf32, strided<[1]>>) -> ()
    return
  }
}
