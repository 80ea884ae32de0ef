# What single operators are meant to do. A name stands for every form, rank and version of its operator.
# Whether a call draws random numbers is not listed: the run shows it.

- traits: [uninitialised]
  reason: it returns memory that nothing has written
  operators: >
    Empty empty_like FakeParam

- traits: [may_drop_nan]
  reason: it is documented to skip or replace NaN
  operators: >
    div_no_nan divide_no_nan mul_no_nan multiply_no_nan reciprocal_no_nan is_nan nan_to_num nanargmax nanargmin
    nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar nancumprod nancumsum nanpercentile nanquantile
    fmax fmin

- traits: [may_drop_nan]
  reason: it gives NaN a place in an order
  operators: >
    ApproxTopK InTopK NthElement top_k top_k_categorical_accuracy sparse_top_k_categorical_accuracy argsort sort
    searchsorted median quantile unique unique_with_counts NonMaxSuppression NonMaxSuppressionWithOverlaps

- traits: [may_drop_nan]
  reason: it chooses between elements
  operators: >
    Select where

- traits: [may_drop_nan]
  reason: it drops the elements of a negative segment
  operators: >
    unsorted_segment_max unsorted_segment_mean unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n
    unsorted_segment_sum

- traits: [may_drop_nan]
  reason: it takes coordinates, and fills in a constant where they name no place
  operators: >
    crop_and_resize extract_glimpse ImageProjectiveTransform ScaleAndTranslate

- traits: [may_drop_nan, depends_on_precision]
  reason: it counts elements in bins, whose edges are rounded
  operators: >
    histogram histogram_fixed_width histogram_fixed_width_bins

- traits: [may_drop_nan, depends_on_precision, own_gradient]
  reason: it rounds to a grid on purpose
  operators: >
    quantize dequantize quantize_and_dequantize fake_quant_with_min_max_args fake_quant_with_min_max_vars
    fake_quant_with_min_max_vars_per_channel UniformQuantize UniformDequantize UniformRequantize abs_max_quantize
    quantize_and_dequantize

- traits: [orders]
  reason: outside its NumPy namespace, TensorFlow does not say where NaN falls in an order
  operators: >
    argmax argmin argsort sort searchsorted max_pool_with_argmax top_k InTopK NthElement

- traits: [depends_on_precision]
  reason: its thresholds or its steps follow the dtype
  operators: >
    bitcast cast saturate_cast nan_to_num nextafter lstsq matrix_rank pinv

- traits: [depends_on_precision]
  reason: a matrix's factors are not unique
  operators: >
    eig eigh SelfAdjointEig svd

- traits: [own_gradient]
  reason: it stops the gradient
  operators: >
    stop_gradient PreventGradient

- traits: [shifts]
  reason: a shift by a negative count, or by the whole width, is undefined
  operators: >
    left_shift right_shift bitwise_left_shift bitwise_right_shift

- traits: [window]
  reason: its window must fit its input
  operators: >
    AveragePooling average_pool avg_pool max_pool MaxPooling max_pool_with_argmax pool FractionalAvgPool
    FractionalMaxPool conv convolution conv_transpose atrous_conv atrous_conv_transpose ConvLSTM depthwise_conv
    DepthwiseConv2dNative separable_conv FusedPadConv FusedResizeAndPadConv crop_and_resize resize resize_images
    resize_volumes resize_with_pad resize_with_crop_or_pad smart_resize ResizeArea ResizeBicubic ResizeBilinear
    ResizeNearestNeighbor

- traits: [updates]
  reason: it is there to write its operand
  operators: >
    assign assign_add assign_sub AssignVariableOp AssignAddVariableOp AssignSubVariableOp InplaceAdd InplaceSub
    InplaceUpdate

- traits: [updates]
  reason: it updates running statistics
  operators: >
    FusedBatchNorm batch_normalization SyncBatchNormalization

- traits: [positive_domain]
  reason: it is documented only for positive numbers
  operators: >
    expint spence

- traits: [unlike_numpy]
  reason: NumPy sorts what is unique
  operators: >
    unique

- traits: [may_drop_nan]
  reason: it is documented to give 0 where its first operand is 0
  operators: >
    xdivy xlog1py xlogy

- traits: [indexes]
  reason: it takes an index into a dimension
  operators: >
    batch_gather embedding_lookup gather gather_nd take_along_axis tensor_scatter_nd_add tensor_scatter_nd_max
    tensor_scatter_nd_min tensor_scatter_nd_sub tensor_scatter_nd_update

- traits: [spectral]
  reason: its derivatives need distinct eigenvalues or singular values
  operators: >
    eig eigh eigvals eigvalsh SelfAdjointEig svd

- traits: [chooses]
  reason: it chooses between numbers, and zeros of both signs are equal
  operators: >
    Max Min Maximum Minimum reduce_max reduce_min ClipByValue Relu Relu6 crelu MaxPool sort TopK SegmentMax SegmentMin
    UnsortedSegmentMax UnsortedSegmentMin

- traits: [routes]
  reason: it is a part of a graph's loops and branches, or asks about the graph
  operators: >
    Enter Exit LoopCond Merge NextIteration Switch get_static_value is_symbolic_tensor is_tensor

- traits: [spectral]
  reason: its first result is a sign, which hides the pole at a singular matrix
  operators: >
    LogMatrixDeterminant

- traits: [inverts]
  reason: a singular matrix may give it an error or any result
  operators: >
    cholesky cholesky_solve inv lu lu_matrix_inverse lu_solve MatrixInverse MatrixSolve MatrixSolveLs
    MatrixTriangularSolve lstsq solve triangular_solve logdet slogdet LogMatrixDeterminant

- traits: [defined_at_edges]
  reason: IEEE 754, C or its own documentation gives its result at zeros, infinities and NaN
  operators: >
    abs add asin asinh atan atan2 atanh ceil div div_no_nan divide divide_no_nan expm1 floor hypot log1p mul mul_no_nan
    multiply multiply_no_nan neg negative nextafter pow power realdiv reciprocal rint round rsqrt sin sinh sqrt sub
    subtract tan tanh truediv xdivy xlog1py xlogy
