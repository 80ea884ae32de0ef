# What single operators are meant to do. A name stands for every form, rank and version of its operator.
# Whether a call draws random numbers is not listed: the run shows it.

- traits: [uninitialised]
  reason: it returns memory that nothing has written
  operators: >
    empty empty_like empty_permuted empty_strided empty_affine_quantized empty_per_channel_affine_quantized new
    new_empty new_empty_strided to_empty

- traits: [exposes_storage, reads_strides]
  reason: it reaches the storage around its operand's elements
  operators: >
    as_strided as_strided_copy as_strided_scatter reshape_alias reshape_alias_copy resize resize_as set
    slice_inverse

- traits: [reads_strides]
  reason: it is about strides, not values
  operators: >
    contiguous is_contiguous sym_is_contiguous is_strides_like_format stride sym_stride storage untyped_storage
    storage_offset sym_storage_offset has_same_storage_numel view view_as view_copy view_as_complex
    view_as_complex_copy view_as_real view_as_real_copy

- traits: [may_drop_nan]
  reason: it is documented to skip or replace NaN
  operators: >
    fmax fmin isnan nan_to_num nanmean nanmedian nanquantile nansum grid_sample grid_sampler
    grid_sampler_cpu_fallback

- traits: [may_drop_nan]
  reason: it gives NaN a place in an order
  operators: >
    argsort kthvalue median mode msort quantile searchsorted sort topk unique unique2 unique_consecutive unique_dim
    unique_dim_consecutive

- traits: [may_drop_nan]
  reason: it chooses between elements
  operators: >
    argwhere index_select masked_select select select_copy select_scatter where

- traits: [may_drop_nan, depends_on_precision]
  reason: it counts elements in bins, whose edges are rounded
  operators: >
    histc histogram histogramdd histogramdd_bin_edges histogramdd_from_bin_cts histogramdd_from_bin_tensors
    HistogramObserver

- traits: [may_drop_nan, depends_on_precision, own_gradient]
  reason: it rounds to a grid on purpose
  operators: >
    dequantize DeQuantStub QuantStub quantize quantize_per_channel quantize_per_tensor quantize_per_tensor_dynamic
    FakeQuantize FusedMovingAvgObsFakeQuantize fused_moving_avg_obs_fake_quant
    fake_quantize_learnable_per_channel_affine fake_quantize_learnable_per_tensor_affine
    fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask fake_quantize_per_tensor_affine
    fake_quantize_per_tensor_affine_cachemask fake_quantize_per_tensor_affine_cachemask_tensor_qparams
    fbgemm_linear_quantize_weight dyn_quant_matmul_4bit

- traits: [depends_on_precision]
  reason: its thresholds or its steps follow the dtype
  operators: >
    clamp_probs logits_to_probs probs_to_logits frexp nan_to_num nextafter lstsq matrix_rank pinv pinverse view

- traits: [depends_on_precision]
  reason: a matrix's factors are not unique
  operators: >
    eig eigh linalg_eigh linalg_svd svd svd_lowrank pca_lowrank

- traits: [own_gradient]
  reason: it stops the gradient, or is one
  operators: >
    detach detach_copy gradient

- traits: [own_gradient]
  reason: it takes data, and may leave its history behind
  operators: >
    asarray new_tensor tensor

- traits: [own_gradient]
  reason: it sets, takes or reads derivatives itself
  operators: >
    make_dual make_dual_copy unpack_dual fw_primal fw_primal_copy grad grad_and_value jvp vjp jacobian jacfwd jacrev
    hessian hvp vhp

- traits: [shifts]
  reason: a shift by a negative count, or by the whole width, is undefined
  operators: >
    bitwise_left_shift bitwise_right_shift

- traits: [window]
  reason: its window must fit its input
  operators: >
    adaptive_avg_pool adaptive_max_pool adaptive_max_pool_with_indices avg_pool conv conv_tbc conv_transpose
    convolution ConvReLU fold unfold unfold_copy fractional_max_pool fractional_max_pool_with_indices interpolate
    lp_pool max_pool max_pool_with_indices max_unpool mkldnn_convolution quantized_max_pool slow_conv
    slow_conv_forward slow_conv_dilated slow_conv_transpose thnn_conv upsample upsample_bicubic upsample_bicubic_aa
    upsample_bilinear upsample_bilinear_aa upsample_linear upsample_nearest upsample_nearest_exact
    upsample_trilinear UpsamplingBilinear UpsamplingNearest

- traits: [updates]
  reason: it updates running statistics
  operators: >
    batch_norm SyncBatchNorm batch_norm_impl_index batch_norm_legit batch_norm_update_stats batch_norm_with_update
    instance_norm

- traits: [updates]
  reason: with `max_norm` it rescales its weights
  operators: >
    embedding embedding_bag embedding_renorm

- traits: [unlike_numpy]
  reason: NumPy sorts what is unique
  operators: >
    unique

- traits: [approximates]
  reason: above its threshold it is documented to be linear
  operators: >
    softplus

- traits: [indexes]
  reason: it takes an index into a dimension
  operators: >
    gather index_add index_copy index_fill index_reduce index_select put scatter scatter_add scatter_reduce select
    select_copy select_scatter take take_along_dim

- traits: [spectral]
  reason: its derivatives are documented to need distinct eigenvalues or singular values
  operators: >
    cond eig eigh eigvals eigvalsh linalg_eigh linalg_eigvals linalg_svd lobpcg matrix_norm nuclear_norm svd svdvals

- traits: [adds_atomically]
  reason: on an accelerator it is documented to add or write in any order
  operators: >
    bincount conv conv_transpose convolution cumsum embedding_bag histc index_add index_copy index_put index_reduce
    kthvalue max_unpool median nll_loss put scatter scatter_add scatter_reduce

- traits: [chooses]
  reason: it chooses between numbers, and zeros of both signs are equal
  operators: >
    max min amax amin aminmax maximum minimum fmax fmin clamp clamp_min clamp_max clip relu relu6 hardtanh threshold
    cummax cummin max_pool adaptive_max_pool median nanmedian mode kthvalue sort msort topk hardshrink softshrink
    max_pool_with_indices adaptive_max_pool_with_indices fractional_max_pool fractional_max_pool_with_indices

- traits: [inverts]
  reason: a singular matrix may give it an error or any result
  operators: >
    cholesky cholesky_ex cholesky_inverse cholesky_solve inv inv_ex inverse ldl_solve lstsq lu lu_factor lu_factor_ex
    lu_solve solve solve_ex solve_triangular tensorinv tensorsolve triangular_solve logdet slogdet

- traits: [routes]
  reason: it moves or asks about real memory, which a traced tensor lacks
  operators: >
    is_pinned is_shared pin_memory share_memory

- traits: [defined_at_edges]
  reason: IEEE 754, C or its own documentation gives its result at zeros, infinities and NaN
  operators: >
    abs add asin asinh atan atan2 atanh ceil copysign div expm1 floor floor_divide fmod hypot ldexp log1p mul neg
    nextafter pow reciprocal remainder round rsqrt rsub sin sinh sqrt sub tan tanh true_divide trunc xlog1py xlogy
