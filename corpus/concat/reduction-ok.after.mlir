// expect: proved
// Each row is reduced alone, and padded rows are not stored.
module attributes {hacc.target = #hacc.target<"Ascend950PR_9579">} {
  func.func @reduced(%arg0: memref<?xi8>, %arg1: memref<?xi8>, %arg2: memref<?xi32> {tt.tensor_kind = 0 : i32}, %arg3: memref<?xi32> {tt.tensor_kind = 0 : i32}, %arg4: memref<?xi32> {tt.tensor_kind = 1 : i32}, %arg5: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32, %arg10: i32, %arg11: i32) attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = "local", mix_mode = "aiv", parallel_mode = "simd"} {
    %c-2147483648_i32 = arith.constant -2147483648 : i32
    %c-8 = arith.constant -8 : index
    %c4 = arith.constant 4 : index
    %c0 = arith.constant 0 : index
    %reinterpret_cast = memref.reinterpret_cast %arg2 to offset: [0], sizes: [4, 32], strides: [8, 1] : memref<?xi32> to memref<4x32xi32, strided<[8, 1]>>
    %alloc = memref.alloc() : memref<4x32xi32>
    %0 = arith.index_cast %arg5 : i32 to index
    %1 = arith.maxsi %0, %c0 : index
    %2 = arith.minsi %1, %c4 : index
    %3 = arith.minsi %2, %c4 : index
    %4 = arith.maxsi %3, %c0 : index
    %subview = memref.subview %reinterpret_cast[0, 0] [%4, 8] [1, 1] : memref<4x32xi32, strided<[8, 1]>> to memref<?x8xi32, strided<[8, 1]>>
    %subview_0 = memref.subview %alloc[0, 0] [%4, 8] [1, 1] : memref<4x32xi32> to memref<?x8xi32, strided<[32, 1]>>
    memref.copy %subview, %subview_0 : memref<?x8xi32, strided<[8, 1]>> to memref<?x8xi32, strided<[32, 1]>>
    %reinterpret_cast_1 = memref.reinterpret_cast %arg3 to offset: [%c-8], sizes: [4, 32], strides: [24, 1] : memref<?xi32> to memref<4x32xi32, strided<[24, 1], offset: ?>>
    %subview_2 = memref.subview %reinterpret_cast_1[0, 8] [%4, 24] [1, 1] : memref<4x32xi32, strided<[24, 1], offset: ?>> to memref<?x24xi32, strided<[24, 1], offset: ?>>
    %subview_3 = memref.subview %alloc[0, 8] [%4, 24] [1, 1] : memref<4x32xi32> to memref<?x24xi32, strided<[32, 1], offset: 8>>
    memref.copy %subview_2, %subview_3 : memref<?x24xi32, strided<[24, 1], offset: ?>> to memref<?x24xi32, strided<[32, 1], offset: 8>>
    %5 = bufferization.to_tensor %alloc restrict writable : memref<4x32xi32>
    %6 = tensor.empty() : tensor<4xi32>
    %7 = linalg.fill ins(%c-2147483648_i32 : i32) outs(%6 : tensor<4xi32>) -> tensor<4xi32>
    %reduced = linalg.reduce ins(%5 : tensor<4x32xi32>) outs(%7 : tensor<4xi32>) dimensions = [1] 
      (%in: i32, %init: i32) {
        %8 = arith.maxsi %in, %init : i32
        linalg.yield %8 : i32
      }
    %reinterpret_cast_4 = memref.reinterpret_cast %arg4 to offset: [0], sizes: [4], strides: [1] : memref<?xi32> to memref<4xi32, strided<[1]>>
    %extracted_slice = tensor.extract_slice %reduced[0] [%2] [1] : tensor<4xi32> to tensor<?xi32>
    %subview_5 = memref.subview %reinterpret_cast_4[0] [%2] [1] : memref<4xi32, strided<[1]>> to memref<?xi32, strided<[1]>>
    bufferization.materialize_in_destination %extracted_slice in writable %subview_5 : (tensor<?xi32>, memref<?xi32, strided<[1]>>) -> ()
    return
  }
}
