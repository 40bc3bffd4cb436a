// expect: refuted concat-fill-wipes-copy
// Both fills stay where they were, so the second one wipes the first copy.
module attributes {hacc.target = #hacc.target<"Ascend950PR_9579">} {
  func.func @cols2(%arg0: memref<?xi8>, %arg1: memref<?xi8>, %arg2: memref<?xf32> {tt.tensor_kind = 0 : i32}, %arg3: memref<?xf32> {tt.tensor_kind = 0 : i32}, %arg4: memref<?xf32> {tt.tensor_kind = 1 : i32}, %arg5: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32, %arg10: i32, %arg11: i32) attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = "local", mix_mode = "aiv", parallel_mode = "simd"} {
    %c-6 = arith.constant -6 : index
    %c10 = arith.constant 10 : index
    %c16 = arith.constant 16 : index
    %cst = arith.constant 1.500000e+00 : f32
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %c6 = arith.constant 6 : index
    %c8_i32 = arith.constant 8 : i32
    %0 = arith.muli %arg9, %c8_i32 : i32
    %1 = arith.index_cast %0 : i32 to index
    %2 = arith.muli %1, %c6 : index
    %reinterpret_cast = memref.reinterpret_cast %arg2 to offset: [%2], sizes: [8, 16], strides: [6, 1] : memref<?xf32> to memref<8x16xf32, strided<[6, 1], offset: ?>>
    %alloc = memref.alloc() : memref<8x16xf32>
    %3 = arith.addi %1, %c8 : index
    %4 = arith.index_cast %arg5 : i32 to index
    %5 = arith.maxsi %1, %4 : index
    %6 = arith.minsi %3, %5 : index
    %7 = arith.subi %6, %1 : index
    %8 = arith.minsi %7, %c8 : index
    %9 = arith.maxsi %8, %c0 : index
    linalg.fill ins(%cst : f32) outs(%alloc : memref<8x16xf32>)
    %subview = memref.subview %reinterpret_cast[0, 0] [%9, 6] [1, 1] : memref<8x16xf32, strided<[6, 1], offset: ?>> to memref<?x6xf32, strided<[6, 1], offset: ?>>
    %subview_0 = memref.subview %alloc[0, 0] [%9, 6] [1, 1] : memref<8x16xf32> to memref<?x6xf32, strided<[16, 1]>>
    memref.copy %subview, %subview_0 : memref<?x6xf32, strided<[6, 1], offset: ?>> to memref<?x6xf32, strided<[16, 1]>>
    %10 = arith.muli %1, %c10 : index
    %11 = arith.addi %10, %c-6 : index
    %reinterpret_cast_1 = memref.reinterpret_cast %arg3 to offset: [%11], sizes: [8, 16], strides: [10, 1] : memref<?xf32> to memref<8x16xf32, strided<[10, 1], offset: ?>>
    linalg.fill ins(%cst : f32) outs(%alloc : memref<8x16xf32>)
    %subview_2 = memref.subview %reinterpret_cast_1[0, 6] [%9, 10] [1, 1] : memref<8x16xf32, strided<[10, 1], offset: ?>> to memref<?x10xf32, strided<[10, 1], offset: ?>>
    %subview_3 = memref.subview %alloc[0, 6] [%9, 10] [1, 1] : memref<8x16xf32> to memref<?x10xf32, strided<[16, 1], offset: 6>>
    memref.copy %subview_2, %subview_3 : memref<?x10xf32, strided<[10, 1], offset: ?>> to memref<?x10xf32, strided<[16, 1], offset: 6>>
    %12 = bufferization.to_tensor %alloc restrict writable : memref<8x16xf32>
    %13 = arith.muli %1, %c16 : index
    %reinterpret_cast_4 = memref.reinterpret_cast %arg4 to offset: [%13], sizes: [8, 16], strides: [16, 1] : memref<?xf32> to memref<8x16xf32, strided<[16, 1], offset: ?>>
    %extracted_slice = tensor.extract_slice %12[0, 0] [%7, 16] [1, 1] : tensor<8x16xf32> to tensor<?x16xf32>
    %subview_5 = memref.subview %reinterpret_cast_4[0, 0] [%7, 16] [1, 1] : memref<8x16xf32, strided<[16, 1], offset: ?>> to memref<?x16xf32, strided<[16, 1], offset: ?>>
    bufferization.materialize_in_destination %extracted_slice in writable %subview_5 : (tensor<?x16xf32>, memref<?x16xf32, strided<[16, 1], offset: ?>>) -> ()
    return
  }
}
