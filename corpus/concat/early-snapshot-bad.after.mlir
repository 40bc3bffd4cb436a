// expect: refuted concat-copy-differs
// What the real pass gives when the source's to_tensor precedes the source's copy. It is wrong only
// if to_tensor takes a snapshot.
module {
  func.func @concat(%arg0: memref<2xi32>, %arg1: memref<2xi32>, %arg2: memref<2xi32>) {
    %alloc = memref.alloc() : memref<2xi32>
    %subview = memref.subview %arg0[0] [1] [1] : memref<2xi32> to memref<1xi32, strided<[1]>>
    %subview_0 = memref.subview %alloc[0] [1] [1] : memref<2xi32> to memref<1xi32, strided<[1]>>
    memref.copy %subview, %subview_0 : memref<1xi32, strided<[1]>> to memref<1xi32, strided<[1]>>
    %subview_1 = memref.subview %arg1[1] [1] [1] : memref<2xi32> to memref<1xi32, strided<[1], offset: 1>>
    %subview_2 = memref.subview %alloc[1] [1] [1] : memref<2xi32> to memref<1xi32, strided<[1], offset: 1>>
    memref.copy %subview_1, %subview_2 : memref<1xi32, strided<[1], offset: 1>> to memref<1xi32, strided<[1], offset: 1>>
    %0 = bufferization.to_tensor %alloc restrict writable : memref<2xi32>
    bufferization.materialize_in_destination %0 in writable %arg2 : (tensor<2xi32>, memref<2xi32>) -> ()
    return
  }
}
