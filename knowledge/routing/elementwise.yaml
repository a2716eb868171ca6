operator: elementwise
aliases:
  pointwise: {}
  map: {}
  silu_mul: {op: silu_mul}
  silu_and_mul: {op: silu_mul}
  swiglu: {op: silu_mul}
  geglu: {op: activation}
  activation: {op: activation}
  silu: {op: activation}
  gelu: {op: activation}
  sigmoid: {op: activation}
  tanh: {op: activation}
  relu: {op: arithmetic}
  add: {op: arithmetic}
  vector add: {op: arithmetic}
  mul: {op: arithmetic}
  axpy: {op: arithmetic}
  saxpy: {op: arithmetic, dtype: fp32}
  bias add: {op: arithmetic, layout: broadcast}
  cast: {op: cast}
  rope: {op: rope}
  rotary embedding: {op: rope}
  apply_rotary_pos_emb: {op: rope}
pages: [routing-elementwise-INDEX, routing-elementwise-TASK-PACKET]

facts:
  elements:
    type: count
    question: How many elements has one row of the output (all of them, for a flat array)?
  instances:
    type: count
    question: How many rows are there?
    default: 1
  op:
    type: choice
    question: What is computed? An activation calls exp, tanh or erf; arithmetic only adds, multiplies and compares; rope rotates pairs of elements.
    values: [silu_mul, activation, arithmetic, cast, rope]
    default: arithmetic
  dim:
    type: count
    question: For rope, how many elements has one head? A row is then all of one token's heads.
    default: 128
  dtype:
    type: choice
    question: What is the narrowest element type that is read or written?
    values: [bf16, fp16, fp32, fp64, fp8, int8, int32]
    default: bf16
  layout:
    type: choice
    question: Do the operands lie as the output does (contiguous), is one repeated along an axis (broadcast), or is one contiguous along another axis (transposed)?
    values: [contiguous, broadcast, transposed]
    default: contiguous
  aligned:
    type: boolean
    question: Does every operand start on a 16-byte boundary, and every row too where one is broadcast or sliced?
    default: true
  fusable:
    type: boolean
    question: Can you change the kernel that writes the input, or the one that reads the output?
    default: false

derived:
  total: [elements, instances]

nodes:
  neighbour:
    - when: {fusable: true}
      because: a neighbouring kernel already holds these values in registers
      next: fuse
    - next: size
  size:
    # 2^18 elements of 16 bits are one vector for each thread of 128 blocks of 256.
    - when: {elements: {given: true}, total: {at_most: 262144}}
      because: "{instances} by {elements} elements take less time to move than a kernel takes to start"
      next: one-wave
    - next: pairs
  pairs:
    - when: {op: rope}
      because: each output needs one other element of its head, and one thread can hold both
      next: paired-vectors
    - next: access
  access:
    - when: {layout: transposed}
      because: no one mapping of lanes coalesces operands that are contiguous along different axes
      next: shared-tile
    - when: {layout: [contiguous, broadcast], aligned: false}
      because: a 16-byte access faults unless its address is a multiple of 16
      next: peeled-vectors
    - because: every operand can move 16 bytes at a time
      next: vectors

leaves:
  fuse:
    scope: thread
    lanes: &by-op
      - {name: elementwise_rope, when: {op: rope}}
      - {name: elementwise_silu_mul}
    how: >-
      Write no kernel. Make the operation a __device__ function, and call it on the producer's results
      before they are stored, or on the consumer's inputs as they are loaded. That saves a launch, a
      write and a read.
  one-wave:
    scope: thread
    lanes: *by-op
    how: >-
      Give each thread one vector, or one element where that is simpler, in small blocks with no loop,
      so that all loads leave at once. Then cut launches: handle several tensors in one, or replay the
      sequence as a CUDA graph.
  paired-vectors:
    scope: thread
    lanes: [{name: elementwise_rope}]
    how: >-
      Give each thread a 16-byte vector from the first half of a head and its partner from the second, or one
      vector where the pairs are neighbours. Take q and k in one launch, with a token's heads on neighbouring
      threads, so that its cosines and sines come from memory once. Rotate in FP32 and store in place.
  shared-tile:
    scope: block
    lanes: [{name: transpose_tiled}]
    how: >-
      Read the transposed operand along its own contiguous axis into a padded shared tile. After one
      barrier, read the tile the other way, load the other operands directly, compute and store.
  peeled-vectors:
    scope: thread
    lanes: [{name: elementwise_silu_mul}]
    how: >-
      If all operands are off by the same amount, take single elements up to the first 16-byte boundary,
      vectors through the body, and single elements at the end. If they differ, use the widest access
      that all allow, coalesced, with more loads in flight to make up the bytes.
  vectors:
    scope: thread
    lanes: [{name: elementwise_silu_mul}]
    how: >-
      Give each thread a few 16-byte vectors of each operand, with neighbouring lanes on neighbouring
      vectors. Issue all loads, compute in registers (16-bit and 8-bit floats in FP32), round once and
      store vectors. Finish the last partial vector by elements, and index in 64 bits.

skills:
  - id: topic-rope
    when: {op: rope}
    why: It has the two ways to pair elements, the precision of the angles, and what to fuse.
  - id: topic-activation-fusion
    when: {strategy: fuse}
    why: It shows where in a GEMM or a normalization the work can go.
  - id: skill-register-pressure
    when: {strategy: fuse}
    why: The host kernel may have no registers to spare; check that it still does not spill.
  - id: skill-launch-overhead
    when: {strategy: one-wave}
    why: The launch is most of the time, so only fewer or cheaper launches gain much.
  - id: skill-dependent-launch
    when: {strategy: one-wave, has_clusters: true}
    why: From sm_90 on, this kernel can start while the one before it drains.
  - id: skill-coalescing
    when: {strategy: [one-wave, paired-vectors, shared-tile, peeled-vectors, vectors]}
    why: Nothing is reused, so every sector that is moved must be used whole.
  - id: skill-bank-conflict
    when: {strategy: shared-tile}
    why: A column of an unpadded tile falls in one bank.
  - id: skill-vectorized-access
    when: {strategy: [paired-vectors, shared-tile, peeled-vectors, vectors]}
    why: One element a thread leaves too few bytes in flight, and the narrower the type, the worse. Its section "Tails" covers the ends.
  - id: skill-ilp
    when: {strategy: [paired-vectors, peeled-vectors, vectors]}
    why: Load everything before the first store, or possible aliasing keeps each load behind the store before it.
  - id: skill-compiler-hints
    when: {strategy: [peeled-vectors, vectors]}
    why: __restrict__ lets loads move up, but must be left off an operand that is also the output.
  - id: skill-fast-math
    when: {op: [silu_mul, activation]}
    why: An exact exp and division for each 16-bit element can outlast its memory traffic, for accuracy that rounding then discards.
  - id: skill-fp8-scaling
    when: {dtype: fp8}
    why: A conversion to FP8 needs a scale, and a decision on values out of range.

library:
  - when: {fusable: true}
    text: If the neighbour is a cuBLASLt GEMM and the work is a bias, ReLU or GELU, ask for that epilogue. Otherwise fuse it yourself.
  - when: {op: [arithmetic, cast], layout: contiguous}
    text: One such operation alone is already near a copy's speed in a framework or in cub::DeviceTransform. Write a kernel to join two or more.
  - text: Write the kernel, or let a fusing compiler do so. Run as separate framework operations, each step makes its own pass over memory.

caveats:
  - when: {lane: elementwise_silu_mul, op: [activation, arithmetic, cast]}
    text: The lane and its problem compute SiLU of one input times another. Replace the function, and define a problem of your own.
  - when: {lane: [elementwise_silu_mul, elementwise_rope], dtype: [fp16, fp32, fp64, fp8, int8, int32]}
    text: The lane is BF16, eight elements to a vector; change that for {dtype}.
  - when: {lane: transpose_tiled}
    text: The lane and its problem only transpose FP32; add your operands and work to its store.
  - when: {lane: [elementwise_silu_mul, transpose_tiled], layout: broadcast}
    text: The lane broadcasts nothing. Read the repeated operand through the cache, and find the row once a vector, since a division for each element is slow.
  - when: {layout: transposed, strategy: [fuse, one-wave]}
    text: The lane's operands all lie one way.
  - when: {lane: elementwise_silu_mul, aligned: false}
    text: The lane needs 16-byte aligned tensors, and peels only the end; add the head.
  - when: {lane: elementwise_rope, aligned: false}
    text: The lane needs 16-byte aligned heads; narrow its vectors to what yours allow.
  - when: {op: rope}
    text: The lane pairs the two halves of a head, and a row of it is whole heads of {dim}; check whether your model pairs neighbours. Take the angles from an FP32 table, since __sinf loses accuracy at long positions.
  - when: {op: cast}
    text: Size a thread's share so that the narrower side moves whole vectors; the wider side then takes several.
  - when: {strategy: fuse}
    text: The lane is the separate kernel, whose time is the most that fusing can save.
  - when: {wave_size: 64}
    text: The lane is CUDA and must be ported, though the method does not depend on the width of a wave; see migration-cuda-to-hip.

packets:
  - when: {lane: transpose_tiled}
    problem: transpose_f32
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - &passes The verdict is passed on the problem's own shapes, which include ragged ones, and on yours.
      - On tensors several times the size of L2, speedup is at least 0.90, or 0.70 at odd sizes.
      - &clean compile_kernel shows no spills.
  - when: {lane: elementwise_rope, strategy: [one-wave, paired-vectors]}
    problem: rope_bf16
    shape: &heads "rows={instances},n={elements},dim={dim}"
    baseline: a copy of the same bytes
    success:
      - *passes
      - On tensors several times the size of L2, speedup is at least 0.90, or 0.85 if dim is not a multiple of 32.
      - *clean
  - when: {lane: elementwise_rope}
    problem: rope_bf16
    shape: *heads
    baseline: &pair the two kernels run one after the other; this problem times the separate one
    success: &fused
      - The fused kernel's verdict is passed on a problem of your own, ragged shapes included.
      - With the unfused pair as `baseline`, it is faster.
      - *clean
  - when: {strategy: fuse}
    problem: silu_mul_bf16
    shape: "rows={instances},n={elements}"
    baseline: *pair
    success: *fused
  - when: {strategy: one-wave}
    problem: silu_mul_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - *passes
      - With the lane as `baseline`, your shape is same or faster. The judge leaves out the host's cost of a launch, so time that in your program.
  - problem: silu_mul_bf16
    shape: "rows={instances},n={elements}"
    baseline: a copy of the same bytes
    success:
      - *passes
      - On aligned tensors several times the size of L2, speedup is at least 0.90.
      - *clean
