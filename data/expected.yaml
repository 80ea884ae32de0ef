# Behaviour that a framework documents as expected. A hit that meets every condition of a rule is
# set aside with the rule's reason. docs/configuration.md describes the keys.

- framework: torch
  witness: precision
  operands: near_overflow
  reason: PyTorch's numerical accuracy note says that intermediates may overflow where the result would fit

- framework: torch
  witness: relation
  kind: value
  operands: near_overflow
  reason: PyTorch's numerical accuracy note lets intermediates overflow, so two forms may differ there

- framework: torch
  api: \.polar$
  kind: value
  operands: negative
  reason: The documentation of torch.polar leaves a negative length undefined

- framework: torch
  api: ^torch\.linalg\.
  kind: value
  operands: non_finite
  reason: PyTorch's numerical accuracy note gives torch.linalg no defined behaviour for NaN or infinite input

- framework: torch
  api: ^torch\.linalg\.
  witness: mode
  operands: non_finite
  reason: PyTorch's numerical accuracy note lets torch.linalg raise an error for NaN or infinite input

- framework: torch
  witness: precision
  api: (?i)mm_?$|matmul|linear|einsum|tensordot|conv|attention
  operands: half_precision
  reason: PyTorch's numerical accuracy note allows reduced-precision reductions in 16-bit matrix products

- framework: tensorflow
  api: (?i)(\.|saturate_)cast$|\.to_int\d+$|convert_image_dtype|\.quantize_?(v2)?$
  kind: value
  operands: non_finite
  reason: The documentation of tf.cast leaves NaN and infinity undefined as integers

- framework: tensorflow
  api: (?i)hsv|yiq|yuv|adjust_?(hue|saturation)
  kind: value
  operands: outside_unit_range
  reason: TensorFlow defines its colour space conversions only for values between 0 and 1

- framework: tensorflow
  witness: layout
  operands: subnormal
  reason: TensorFlow runs its kernels with subnormal numbers flushed to zero, which not every instruction obeys

- framework: tensorflow
  witness: mode
  kind: value
  operands: subnormal
  reason: TensorFlow flushes subnormal numbers to zero, so the order of a formula's steps decides the result near them

- framework: tensorflow
  api: (?i)extract_?glimpse
  symptom: ^gives different results
  reason: A glimpse is documented to hold random noise where it leaves the image

- api: (?i)approx_?(top|max|min)_?k$
  witness: mode
  kind: value
  reason: This search is documented to be approximate

- api: (?i)igamma|gammainc|betainc
  witness: mode
  operands: parameter_not_positive
  reason: The incomplete gamma and beta functions are defined for positive, finite parameters, and for no negative argument

- kind: value
  operands: unsorted
  reason: A search has no defined result in a sequence that is not sorted

- api: (?i)arg_?(max|min|sort)|\.(max|min|sort|top_?k|median|mode|kthvalue)$|with_(indices|argmax)
  symptom: ^(differs from|depends on strides)
  operands: ties
  reason: Which of several equal elements an index names is not specified

- witness: gradient
  api: (?i)inv(erse|_ex)?$|lstsq|solve|\.lu(_|$)|cholesky|svd|\.qr$|\.cond$
  operands: ill_conditioned
  reason: Gradients of matrix factorisations are undefined for ill-conditioned or rank-deficient input

- witness: gradient
  api: (?i)\.lu(_factor\w*)?$|eig|svd|\.cond$
  operands: ties
  reason: A factorisation has no gradient where two pivots, eigenvalues or singular values are equal

- witness: gradient
  api: (?i)median|quantile|sort|top_?k|kth|nth|mode$|[._a]m(ax|in)(imum)?$
  operands: ties
  reason: An order statistic has no gradient at a tie, and any subgradient may be returned

- api: (?i)unpool|scatter_?$|scatter_?nd_?update|scatter_?update|index_(copy|put)|\.put_?$|stitch
  symptom: gradient|derivative|^differs from|^depends on strides
  operands: repeated_indices
  reason: Which of several writes to one index wins is not specified

- framework: torch
  witness: gradient
  argument: ^(padding_idx|scale_grad_by_freq)$
  reason: An embedding is documented to give its padding no gradient, and to scale the others on request

- private: true
  symptom: ^internal assert
  reason: A private operator may assert what its public callers have checked

- api: (?i)unsafe|\.sparse_\w+_tensor$
  kind: status
  reason: This API is documented not to check its arguments

- flag: ^unsafe$
  reason: The call switches its own checks off

- flag: ^assume_|^is_(coalesced|sorted)$|_are_sorted$
  kind: value
  reason: The call promises something of its operands that nothing checks

- framework: tensorflow
  witness: device
  kind: status
  api: (?i)\.(resource_?)?(gather|scatter_?nd|tensor_?scatter|embedding_lookup|unsorted_?segment)\w*$
  reason: TensorFlow documents that a GPU passes over an index out of range, which the CPU refuses

- framework: torch
  witness: device
  kind: status
  api: \.(fmod|remainder|floor_divide|div|divide)_?$
  operands: integer_zero
  reason: PyTorch documents that an integer division by zero may give any value on a GPU

- witness: device
  kind: value
  api: (?i)[._](svd|svd_lowrank|pca_lowrank|eig|eigh|lobpcg|qr|SelfAdjointEigV2)$
  reason: A matrix's factors are not unique, and devices may choose other signs
