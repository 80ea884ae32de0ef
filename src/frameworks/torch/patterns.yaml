# The pieces of generated programs. Each is one call, or several with `; ` between them.
#
# `x` is the tensor that the piece works on, and `it` the result of the piece's last call. `y` is a tensor like `x`, and
# `row` one like its first row. `side` is its first size, `own` its dtype, and `bits` the integer dtype of that width.
# A result has the form of `it`, unless `->` says `x`, `row`, `turned`, `doubled` or a dtype.

views:
  - torch.Tensor.t(x) -> turned
  - torch.Tensor.select(x, 0, 1) -> row
  - torch.Tensor.select(x, 1, 0) -> row
  - torch.Tensor.diagonal(x) -> row
  - torch.Tensor.view(x, bits) -> bits
  - torch.Tensor.view(x, bits) -> bits; torch.Tensor.view(it, own) -> x
  - torch.Tensor.view_as(x, x)
  - torch.Tensor.detach(x)
  - torch.Tensor.narrow(x, 0, 0, side)
  - torch.Tensor.unsqueeze(x, 0); torch.Tensor.squeeze(it, 0)
  - torch.Tensor.expand_as(x, y)
  - torch.Tensor.to(x, own)

writes:
  - torch.Tensor.add_(x, 1)
  - torch.Tensor.add_(x, y)
  - torch.Tensor.mul_(x, 2)
  - torch.Tensor.copy_(x, y)
  - torch.Tensor.copy_(x, row)
  - torch.Tensor.zero_(x)
  - torch.Tensor.fill_(x, 3)
  - torch.Tensor.clamp_(x, -1, 1)
  - torch.Tensor.neg_(x)
  - torch.Tensor.tril_(x) -> turned
  - torch.Tensor.fill_diagonal_(x, 5) -> turned
  - torch.Tensor.cumsum_(x, 0)
  - torch.gt(y, 0) -> bool; torch.Tensor.masked_fill_(x, it, 7) -> x
  - torch.flip(x, [0]); torch.Tensor.copy_(x, it)
  - torch.roll(x, 1, 0); torch.Tensor.add_(x, it)

computations:
  # What a compiler may take for a no-op, or fold.
  - torch.add(x, 0)
  - torch.sub(x, 0)
  - torch.mul(x, 1)
  - torch.mul(x, 0)
  - torch.sub(x, x)
  - torch.clone(x)
  - torch.zeros_like(x); torch.add(x, it)
  - torch.zeros_like(x); torch.sub(it, x)
  - torch.ones_like(x); torch.mul(x, it)
  - torch.ones_like(x); torch.cumsum(it, 0, dtype=own); torch.mul(it, x)
  - torch.neg(x); torch.neg(it)
  - torch.pow(x, 1)
  - torch.pow(x, 2)
  - torch.Tensor.to(x, float16) -> float16; torch.Tensor.to(it, own) -> x
  - torch.Tensor.to(x, bool) -> bool; torch.Tensor.to(it, own) -> x
  - torch.cat([x], 0)
  - torch.constant_pad_nd(x, [0 0])
  - torch.flip(x, [0]); torch.flip(it, [0])
  - torch.roll(x, side, 0)
  # What it may fuse, or rewrite in place.
  - torch.add(x, y)
  - torch.mul(x, y); torch.add(it, y)
  - torch.mm(x, y) -> turned; torch.add(it, row)
  - torch.mm(x, y) -> turned; torch.add(it, y, alpha=2)
  - torch.addmm(y, x, y, beta=0) -> turned
  - torch.mul(x, 3); torch.softmax(it, -1)
  - torch.abs(x); torch.sqrt(it); torch.reciprocal(it)
  - torch.gt(x, y) -> bool; torch.where(it, x, y) -> x
  - torch.cat([x y], 0) -> doubled; torch.narrow(it, 0, 0, side) -> x
  - torch.cat([x y], 0) -> doubled; torch.narrow(it, 0, 1, side) -> x
  - torch.slice_scatter(x, y)
  - torch.select_scatter(x, row, 0, 1)
  - torch.diagonal_scatter(x, row)
  - torch.sum(x, 0, dtype=own) -> row; torch.sub(x, it) -> x
  - torch.amax(x, 1) -> row

loss: torch.sum(x)
cast: torch.Tensor.to
