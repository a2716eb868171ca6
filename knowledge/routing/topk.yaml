operator: topk
aliases:
  select: {}
  selection: {}
  k largest: {}
  top-k sampling: {}
  moe gating: {}
  moe router: {}
pages: [routing-topk-INDEX, routing-topk-TASK-PACKET]

facts:
  elements:
    type: count
    question: How many elements has one row?
  k:
    type: count
    question: How many of each row's largest elements are wanted?
  instances:
    type: count
    question: How many rows are there?
  dtype:
    type: choice
    question: What is the element type?
    values: [fp32, bf16, fp16, int32]
    default: fp32

# The limits are those of kernels/prototypes/rowwise/topk/kernel.cu.
nodes:
  row:
    - when: {elements: {at_most: 1024}, k: {at_most: 16}}
      because: a row of {elements} fits the registers of one warp, and {k} winners are far fewer than its lanes
      next: row-per-warp
    - next: share
  share:
    # The lane takes segments where a row has 32 elements or more for each winner.
    - when: {k: {at_most: 64}, elements: {above: 2047}}
      because: &few "{k} of {elements} are so few that most segments of a row hold no winner"
      next: segment-maxima
    - when: {k: {above: 64, at_most: 256}, elements: {above: 8191}}
      because: *few
      next: segment-maxima
    - when: {k: {above: 256, at_most: 1024}, elements: {above: 32767}}
      because: *few
      next: segment-maxima
    - when: {k: {above: 1024, at_most: 4096}, elements: {above: 131071}}
      because: *few
      next: segment-maxima
    - because: "{k} of {elements} are too many for the maxima of segments to rule out much"
      next: radix-select

leaves:
  row-per-warp:
    scope: warp
    lanes: [{name: topk_rows}]
    how: >-
      Hold the row in one warp's registers. The k-th largest of the lanes' maxima is a bound that few elements
      reach. Collect those, and rank each by counting the others that beat it.
  segment-maxima:
    scope: grid
    lanes: [{name: topk_rows}]
    how: >-
      Cut each row into segments, and find their maxima in one streaming pass over the whole card. The winners lie
      in the k segments with the largest maxima, so a second kernel reads only those again, and ranks what it finds.
  radix-select:
    scope: block
    lanes: [{name: topk_rows}]
    how: >-
      Give each row a block. Map the values to integers of the same order, count one digit of them in shared
      memory, and keep the bucket that holds the k-th. Repeat on the next digit until few are left, and sort only the winners.

skills:
  - id: topic-top-k
    why: It explains the ordered keys, the bound from group maxima, and radix selection.
  - id: skill-vectorized-access
    why: Nearly every element loses, so the first pass should cost no more than a read.
  - id: skill-warp-primitives
    why: Votes and warp-wide maxima collect and rank the candidates with no barrier.
  - id: skill-atomic-reduction
    when: {scope: [block, grid]}
    why: Counts of a digit are shared-memory atomics, and values that crowd into one bucket contend for it.
  - id: skill-dependent-launch
    when: {strategy: segment-maxima, has_clusters: true}
    why: The second kernel is short, so start it while the first drains.

library:
  - when: {k: 1}
    text: This is an argmax. Route that, or call CUB's segmented ArgMax.
  - text: Start from the lane. torch.topk makes several passes and a separate sort, and is several times slower on a vocabulary or a router's scores.

caveats:
  - text: The problem fixes the order of equal elements, lower column first. Put the column in the low half of a 64-bit key, and ties need no other code.
  - when: {dtype: [bf16, fp16, int32]}
    text: The lane and its problem are FP32; change the map from {dtype} to an ordered key, and define a problem of your own.
  - when: {k: {above: 4096}}
    text: One block sorts a row's winners, which is slow for {k}. Consider CUB's segmented sort of the whole row.
  - when: {wave_size: 64}
    text: The lane is 32-lane CUDA and must be ported; see migration-cuda-to-hip.

packets:
  - problem: topk_f32
    shape: "rows={instances},n={elements},k={k}"
    baseline: torch.topk
    success:
      - The verdict is passed on the problem's own shapes, whose data has ties and infinities, and on yours.
      - Speedup over torch.topk is at least 3 for 50 of 128256, and for 8 of 256.
      - compile_kernel shows no spills.
