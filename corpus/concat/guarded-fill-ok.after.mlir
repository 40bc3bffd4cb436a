// expect: proved
// The fill is skipped only when the copies cover the tile.
module attributes {hacc.target = #hacc.target<"Ascend950PR_9579">} {
  func.func @cols2(%arg0: memref<?xi8>, %arg1: memref<?xi8>, %arg2: memref<?xi32> {tt.tensor_kind = 0 : i32}, %arg3: memref<?xi32> {tt.tensor_kind = 0 : i32}, %arg4: memref<?xi32> {tt.tensor_kind = 1 : i32}, %arg5: i32, %arg6: i32, %arg7: i32, %arg8: i32, %arg9: i32, %arg10: i32, %arg11: i32) attributes {SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = "local", mix_mode = "aiv", parallel_mode = "simd"} {
    %c-3 = arith.constant -3 : index
    %c5 = arith.constant 5 : index
    %c8 = arith.constant 8 : index
    %c7_i32 = arith.constant 7 : i32
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c3 = arith.constant 3 : index
    %c4_i32 = arith.constant 4 : i32
    %0 = arith.muli %arg9, %c4_i32 : i32
    %1 = arith.index_cast %0 : i32 to index
    %2 = arith.muli %1, %c3 : index
    %reinterpret_cast = memref.reinterpret_cast %arg2 to offset: [%2], sizes: [4, 8], strides: [3, 1] : memref<?xi32> to memref<4x8xi32, strided<[3, 1], offset: ?>>
    %alloc = memref.alloc() : memref<4x8xi32>
    %3 = arith.addi %1, %c4 : index
    %4 = arith.index_cast %arg5 : i32 to index
    %5 = arith.maxsi %1, %4 : index
    %6 = arith.minsi %3, %5 : index
    %7 = arith.subi %6, %1 : index
    %8 = arith.minsi %7, %c4 : index
    %9 = arith.maxsi %8, %c0 : index
    %10 = arith.cmpi slt, %9, %c4 : index
    scf.if %10 {
      linalg.fill ins(%c7_i32 : i32) outs(%alloc : memref<4x8xi32>)
    } {hivm.unlikely_condition}
    %subview = memref.subview %reinterpret_cast[0, 0] [%9, 3] [1, 1] : memref<4x8xi32, strided<[3, 1], offset: ?>> to memref<?x3xi32, strided<[3, 1], offset: ?>>
    %subview_0 = memref.subview %alloc[0, 0] [%9, 3] [1, 1] : memref<4x8xi32> to memref<?x3xi32, strided<[8, 1]>>
    memref.copy %subview, %subview_0 : memref<?x3xi32, strided<[3, 1], offset: ?>> to memref<?x3xi32, strided<[8, 1]>>
    %11 = arith.muli %1, %c5 : index
    %12 = arith.addi %11, %c-3 : index
    %reinterpret_cast_1 = memref.reinterpret_cast %arg3 to offset: [%12], sizes: [4, 8], strides: [5, 1] : memref<?xi32> to memref<4x8xi32, strided<[5, 1], offset: ?>>
    %subview_2 = memref.subview %reinterpret_cast_1[0, 3] [%9, 5] [1, 1] : memref<4x8xi32, strided<[5, 1], offset: ?>> to memref<?x5xi32, strided<[5, 1], offset: ?>>
    %subview_3 = memref.subview %alloc[0, 3] [%9, 5] [1, 1] : memref<4x8xi32> to memref<?x5xi32, strided<[8, 1], offset: 3>>
    memref.copy %subview_2, %subview_3 : memref<?x5xi32, strided<[5, 1], offset: ?>> to memref<?x5xi32, strided<[8, 1], offset: 3>>
    %13 = bufferization.to_tensor %alloc restrict writable : memref<4x8xi32>
    %14 = arith.muli %1, %c8 : index
    %reinterpret_cast_4 = memref.reinterpret_cast %arg4 to offset: [%14], sizes: [4, 8], strides: [8, 1] : memref<?xi32> to memref<4x8xi32, strided<[8, 1], offset: ?>>
    bufferization.materialize_in_destination %13 in writable %reinterpret_cast_4 : (tensor<4x8xi32>, memref<4x8xi32, strided<[8, 1], offset: ?>>) -> ()
    return
  }
}
