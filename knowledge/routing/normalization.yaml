operator: normalization
aliases:
  softmax: {op: softmax}
  online softmax: {op: softmax}
  log_softmax: {op: log_softmax}
  rmsnorm: {op: rmsnorm}
  add_rmsnorm: {op: rmsnorm, residual: true}
  fused_add_rmsnorm: {op: rmsnorm, residual: true}
  layernorm: {op: layernorm}
  add_layernorm: {op: layernorm, residual: true}
  cross_entropy: {op: cross_entropy}
  cross_entropy_loss: {op: cross_entropy}
  softmax_cross_entropy: {op: cross_entropy}
  norm backward: {backward: true}
  rmsnorm_backward: {op: rmsnorm, backward: true}
  layernorm_backward: {op: layernorm, backward: true}
  softmax_backward: {op: softmax, backward: true}
  rowwise: {}
pages: [routing-normalization-INDEX, routing-normalization-TASK-PACKET]

facts:
  elements:
    type: count
    question: How many elements are normalized together (the length of one row)?
  instances:
    type: count
    question: How many rows are there?
  op:
    type: choice
    question: Which normalization is it?
    values: [softmax, log_softmax, cross_entropy, rmsnorm, layernorm]
    default: rmsnorm
  dtype:
    type: choice
    question: What is the element type in memory?
    values: [bf16, fp16, fp32]
    default: bf16
  residual:
    type: boolean
    question: Is a residual added to the row first, and the sum written back?
    default: false
  backward:
    type: boolean
    question: Is it the backward pass? Cross-entropy gives its gradient with its loss, in either case.
    default: false
  contiguous:
    type: boolean
    question: Are the elements of one row next to each other in memory?
    default: true

# The limits are those of kernels/prototypes/rowwise/launch_rows.cuh, which counts 16-byte chunks:
# 4 for each lane of a warp, then 8 for each thread of 256, of 1024, or of 8 blocks of 1024.
nodes:
  pass:
    - when: {backward: true, op: [rmsnorm, layernorm]}
      because: the weight's gradient is a sum down the columns, which a block can keep in registers from row to row
      next: persistent-columns
    - next: axis
  axis:
    - when: {contiguous: false}
      because: a row is strided, so neighbouring lanes must take neighbouring rows
      next: row-per-thread
    - when: {contiguous: true, dtype: fp32}
      next: length-32-bit
    - next: length-16-bit
  length-16-bit:
    - when: {elements: {at_most: 1024}}
      because: "{elements} elements of {dtype} fit the registers of one warp"
      next: row-per-warp
    - when: {elements: {above: 1024, at_most: 16384}}
      because: "{elements} elements of {dtype} fit the registers of 256 threads"
      next: row-per-block
    - when: {elements: {above: 16384, at_most: 65536}, has_clusters: false}
      because: the card has no clusters, and {elements} elements of {dtype} fit the registers of 1024 threads
      next: row-per-block
    - when: {elements: {above: 16384, at_most: 524288}, has_clusters: true}
      because: "{elements} elements of {dtype} are too many for a small block, and fit the registers of a cluster"
      next: row-per-cluster
    - because: "{elements} elements of {dtype} fit no team of threads that can synchronize on this card"
      next: two-pass
  length-32-bit:
    - when: {elements: {at_most: 512}}
      because: "{elements} elements of {dtype} fit the registers of one warp"
      next: row-per-warp
    - when: {elements: {above: 512, at_most: 8192}}
      because: "{elements} elements of {dtype} fit the registers of 256 threads"
      next: row-per-block
    - when: {elements: {above: 8192, at_most: 32768}, has_clusters: false}
      because: the card has no clusters, and {elements} elements of {dtype} fit the registers of 1024 threads
      next: row-per-block
    - when: {elements: {above: 8192, at_most: 262144}, has_clusters: true}
      because: "{elements} elements of {dtype} are too many for a small block, and fit the registers of a cluster"
      next: row-per-cluster
    - because: "{elements} elements of {dtype} fit no team of threads that can synchronize on this card"
      next: two-pass

leaves:
  persistent-columns:
    scope: grid
    lanes: [{name: rmsnorm_backward_rows}]
    how: >-
      Keep one block on each SM, and let each thread hold the same columns of every row that it sees, with their
      weights and their share of the weight's gradient in registers. Prefetch the next rows while this one is reduced
      and its input gradient written. Each block ends by writing one partial row, and a second kernel adds those.
  row-per-thread:
    scope: thread
    lanes: &by-op
      - {name: softmax_rows, when: {op: [softmax, log_softmax]}}
      - {name: cross_entropy_rows, when: {op: cross_entropy}}
      - {name: rmsnorm_rows}
    how: >-
      Lay the lanes along the contiguous axis, each with rows of its own, and loop along the normalized
      axis: once for the statistics, and again for the output unless the row fits in registers. With
      few rows, divide the loop among warps and merge their statistics in shared memory.
  row-per-warp:
    scope: warp
    lanes: *by-op
    how: >-
      Give each row a power-of-two group of lanes, up to a warp, each holding up to four 16-byte chunks
      in registers. Reduce in FP32 by shuffles, and write the output from those registers. No shared
      memory, no barrier.
  row-per-block:
    scope: block
    lanes: *by-op
    how: >-
      Give each row one block, each thread holding four or eight 16-byte chunks, still packed. Issue all
      loads first. Reduce in FP32 by shuffles, then through one shared slot a warp and one barrier, and
      write the output from registers.
  row-per-cluster:
    scope: cluster
    lanes: *by-op
    how: >-
      Give each row a cluster of 2, 4 or 8 blocks: the fewest that keep a block to 256 threads of eight
      chunks, with larger blocks only at 8. Each block reduces its share and sends the result to its
      peers' shared memory; all then write their output from registers.
  two-pass:
    scope: grid
    lanes: *by-op
    how: >-
      Cut each row into pieces of a block each. One launch writes the statistics of each piece, a small
      one merges them for each row, and a third reads the row again and writes the output, last piece
      first, to begin with what is still in L2.

skills:
  - id: topic-norm-backward
    when: {strategy: persistent-columns}
    why: It has both norms' gradients, and a short kernel that gets them in one pass.
  - id: topic-cross-entropy
    when: {op: cross_entropy}
    why: It has the loss and its gradient, ignored labels, and the fusion with the output projection.
  - id: reasoning-pytorch-faults
    when: {backward: true, op: [softmax, log_softmax]}
    why: Its section "Wrong gradients" has softmax's backward pass.
  - id: skill-async-copy
    when: {strategy: persistent-columns}
    needs: async_copy
    why: With one block on an SM, only a ring of copies keeps rows in flight while it reduces.
  - id: skill-coalescing
    why: The time is that of a copy at best, and only if neighbouring lanes hold neighbouring chunks.
  - id: skill-vectorized-access
    when: {contiguous: true}
    why: Move 16 bytes at a time. A row of odd length starts unaligned, so peel its two ends instead of going scalar throughout.
  - id: skill-floating-point-accuracy
    when: {op: [softmax, log_softmax, cross_entropy]}
    why: Subtract the maximum before exp and sum in FP32. Start the maximum at -FLT_MAX, since minus infinity less itself is NaN.
  - id: skill-floating-point-accuracy
    when: {op: layernorm}
    why: Take the mean first and then the squared differences, or merge by Welford's rule; the mean of squares less the squared mean cancels.
  - id: skill-floating-point-accuracy
    why: Square and sum in FP32, add epsilon inside the root, and round once.
  - id: skill-warp-primitives
    when: {contiguous: true}
    why: A butterfly of shuffles leaves the statistics in every lane. Lanes with no data must still take part.
  - id: skill-barrier-optimization
    when: {scope: [block, cluster, grid]}
    why: If every warp merges the warps' results for itself, one barrier a row is enough.
  - id: skill-clusters-dsmem
    when: {scope: cluster}
    needs: clusters
    why: Blocks exchange a few bytes through each other's shared memory, which saves a second read of the row.
  - id: skill-register-pressure
    when: {scope: [block, cluster]}
    why: The row lives in registers. Keep it packed and a thread at 64 registers, so that other blocks load while this one computes.
  - id: skill-ilp
    when: {scope: [thread, grid]}
    why: Each pass only streams, and needs several loads in flight a thread.
  - id: skill-fast-math
    when: {op: [softmax, log_softmax, cross_entropy]}
    why: Use the hardware exp2 and one reciprocal a row; an exact division for each element can outlast the memory traffic.
  - id: skill-launch-overhead
    when: {instances: {given: true, at_most: sms}, scope: [warp, block]}
    why: With so few rows, the launch and one trip to memory are most of the time.

library:
  - when: {residual: true}
    text: Write the fused kernel, or take FlashInfer's fused_add_rmsnorm if that is your operator. A separate add writes the sum and reads it back.
  - text: >-
      Time your framework's kernel against a copy of the same bytes, and keep it if it is within a tenth.
      Otherwise write your own: cuBLAS and CUB have no such call, and a short kernel can match the copy.

caveats:
  - when: {op: log_softmax}
    text: The lane and its problem compute softmax. Keep the statistics, and write x - max - log(sum) instead.
  - when: {op: layernorm}
    text: The lane and its problem compute RMSNorm. Add the mean, a second reduction over the same registers, and the bias.
  - when: {op: [rmsnorm, layernorm]}
    text: The lane fixes epsilon at 1e-6.
  - when: {op: [softmax, log_softmax], backward: true}
    text: The lane and its problem are the forward pass. The backward pass holds two rows, the output and its gradient, so halve the limits.
  - when: {strategy: persistent-columns, instances: {given: true, at_most: 4096}}
    text: With only {instances} rows, adding the partial rows is a large share of the time, so expect well under a copy's speed.
  - when: {op: cross_entropy}
    text: The lane writes each row's loss and its unscaled gradient, and gives 0 for a label of -100. The mean over rows is left to you.
  - when: {residual: true}
    text: The lane adds no residual. The problem add_rmsnorm_bf16 judges RMSNorm with one, in place.
  - when: {dtype: [fp16, fp32]}
    text: The lane and its problem are BF16; change the chunks' packing to {dtype}, and define a problem of your own.
  - when: {contiguous: false}
    text: The lane and its problem have contiguous rows; skill-coalescing has an example of the strided mapping.
  - when: {instances: {given: true, at_most: sms}, scope: [warp, block]}
    text: "{instances} rows cannot fill {sms} SMs, so expect latency, not bandwidth. Fuse with a neighbouring kernel if you can."
  - when: {wave_size: 64}
    text: The lane is 32-lane CUDA with inline PTX. A 64-lane wave takes six shuffle steps and holds a row twice as long; see migration-cuda-to-hip.

packets:
  - when: {lane: rmsnorm_backward_rows}
    problem: rmsnorm_backward_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - &passes The verdict is passed on the problem's own shapes, which include odd and very long rows, and on yours.
      - With rows enough to exceed L2 several times, speedup is at least 0.85, if n is a multiple of 8 and a row fits on the chip.
      - &clean compile_kernel shows no spills.
  - when: {lane: cross_entropy_rows}
    problem: cross_entropy_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - The verdict is passed on the problem's own shapes, whose data has ignored labels and masked logits, and on yours.
      - With rows enough to exceed L2 several times, speedup is at least 0.88, if a row fits on the chip.
      - *clean
  - when: {lane: softmax_rows, strategy: two-pass}
    problem: softmax_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success: &read-twice
      - *passes
      - With the lane as `baseline`, your shape is same or faster. Beyond L2, a second read holds speedup over the copy near two thirds.
      - *clean
  - when: {lane: softmax_rows}
    problem: softmax_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - *passes
      - With rows enough to exceed L2 several times, speedup is at least 0.90, or 0.75 for rows of odd length.
      - *clean
  - when: {strategy: two-pass}
    problem: rmsnorm_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success: *read-twice
  - problem: rmsnorm_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - *passes
      - With rows enough to exceed L2 several times, speedup is at least 0.90, or 0.85 at a length such as 7168 that is no power of two.
      - *clean
