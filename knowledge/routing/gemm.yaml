operator: gemm
aliases:
  matmul: {}
  mm: {}
  matrix multiply: {}
  matrix multiplication: {}
  bmm: {}
  batched gemm: {}
  linear: {layout: nt}
  addmm: {fused: true}
  fused gemm: {fused: true}
  gemv: {m: 1, layout: nt}
  matvec: {m: 1, layout: nt}
  sgemm: {dtype: fp32}
  dgemm: {dtype: fp64}
  hgemm: {dtype: fp16}
  fp8 gemm: {dtype: fp8, layout: nt}
  block-scaled gemm: {dtype: fp8, layout: nt, block_scaled: true}
  fp8 block gemm: {dtype: fp8, layout: nt, block_scaled: true}
  int8 gemm: {dtype: int8, layout: nt}
  w8a8: {dtype: int8, layout: nt}
  w4a16: {dtype: int4, layout: nt}
  int4 gemm: {dtype: int4, layout: nt}
  int4 gemv: {dtype: int4, layout: nt, m: 1}
  awq: {dtype: int4, layout: nt}
  gptq: {dtype: int4, layout: nt}
  grouped gemm: {grouped: true, layout: nt}
  grouped_mm: {grouped: true, layout: nt}
  moe: {grouped: true, layout: nt}
  fused moe: {grouped: true, layout: nt}
  mixture of experts: {grouped: true, layout: nt}
pages: [routing-gemm-INDEX, routing-gemm-TASK-PACKET]

facts:
  m:
    type: count
    question: How many rows has the result (m in c[m,n] = a[m,k] b[k,n]; a linear layer's tokens, or those of all groups together)?
  n:
    type: count
    question: How many columns has the result (n; a linear layer's output features)?
  k:
    type: count
    question: How many products are summed for each result (k; a linear layer's input features)?
  dtype:
    type: choice
    question: What is the type of the inputs? Say tf32 for FP32 data that may be rounded for the tensor cores, and int4 for 4-bit weights with 16-bit activations.
    values: [bf16, fp16, fp8, int8, int4, tf32, fp32, fp64]
    default: bf16
  layout:
    type: choice
    question: Which of a and b are stored transposed, in row-major terms? nn is a[m,k] and b[k,n]; nt has b[n,k], as a linear layer does.
    values: [nn, nt, tn, tt]
    default: nn
  batch:
    type: count
    question: How many independent products of this shape does one launch compute?
    default: 1
  grouped:
    type: boolean
    question: Do the rows of a fall into groups of uneven size, each with a b of its own, as in a mixture of experts?
    default: false
  groups:
    type: count
    question: How many such groups (experts) are there?
  block_scaled:
    type: boolean
    question: Have the FP8 inputs a scale for each block of k, as in DeepSeek-V3?
    default: false
  fused:
    type: boolean
    question: Does the same kernel do other work, such as gating the result?
    default: false

derived:
  outputs: [m, n, batch]

nodes:
  grouping:
    - when: {grouped: true}
      because: &uneven the groups' sizes are uneven, and known only on the device
      next: grouped-tiles
    - when: {grouped: false, groups: {given: true, above: 1}}
      because: *uneven
      next: grouped-tiles
    - next: format
  format:
    - when: {dtype: int4}
      because: no tensor core multiplies 4-bit weights by 16-bit activations, so they are unpacked on the way
      next: unpack-weights
    - when: {dtype: [bf16, fp16, fp8, int8, tf32, fp32, fp64], block_scaled: true}
      because: the scales change along k, so they cannot wait for the end of the sum
      next: scale-each-block
    - next: size
  size:
    - when: {m: {at_most: 64}, n: {at_most: 64}, k: {at_most: 256}}
      because: "a product of {m} by {n} by {k} is one tile, too short to fill a pipeline"
      next: one-tile
    - next: vector
  vector:
    - when: {m: {at_most: 4}}
      because: with m = {m}, each element of b is used too seldom for tensor cores to matter
      next: gemv
    - when: {m: {above: 4}, n: {at_most: 4}}
      because: with n = {n}, each element of a is used too seldom for tensor cores to matter
      next: gemv
    - next: precision
  precision:
    - when: {dtype: [fp32, fp64]}
      because: "{dtype} keeps every bit of its inputs, which the fast tensor-core types do not"
      next: simt-tiles
    - because: "{dtype} is a tensor-core type"
      next: aspect
  aspect:
    - when: {m: {at_most: 64}, n: {above: 512}}
      because: with m = {m}, reading b takes longer than multiplying by it
      next: skinny
    - when: {m: {above: 512}, n: {at_most: 64}}
      because: with n = {n}, reading a takes longer than multiplying by it
      next: skinny
    - next: fill
  fill:
    # 2^19 outputs are 64 tiles of 64x128: work for about half the SMs of a large card.
    - when: {outputs: {at_most: 524288}, k: {above: 2048}}
      because: the result has too few tiles for {sms} SMs, and k = {k} is long enough to divide
      next: split-k
    - next: instruction
  instruction:
    - when: {has_wgmma: true}
      because: the card has wgmma, the only way to its tensor peak
      next: wgmma-pipeline
    - because: the card has no wgmma, so each warp multiplies fragments of its own
      next: mma-pipeline

# The ada_* lanes need sm_89, which no feature tells from sm_80; but no earlier card has over 108 SMs.
leaves:
  grouped-tiles:
    scope: grid
    lanes:
      - {name: hopper_grouped_bf16_nt, when: {has_wgmma: true}}
      - &square {name: hopper_tensor_core_bf16_async_square_k64, when: {has_tma: true}}
      - &ada {name: ada_tensor_core_bf16, when: {has_async_copy: true, sms: {above: 108}}}
      - &library {name: cublaslt_bf16}
    how: >-
      Launch one persistent kernel that reads the groups' ends on the device, and walks all groups' tiles
      as one list. Compute the transpose, with the weights first and the tokens as the instruction's N, so
      that a tile fits its group closely and a small group reads its weights once. Skip empty groups, and
      clip each store at its group's end.
  unpack-weights:
    scope: block
    lanes:
      - {name: hopper_w4a16_nt, when: {has_wgmma: true}}
      - *square
      - *ada
      - *library
    how: >-
      Stream the packed weights once, with every SM loading. Unpack them in registers, two at a time, by masking
      nibbles into a 16-bit float's mantissa, and make them the first operand of a tensor-core instruction whose
      narrow side is the tokens. Load the activations once, into registers or shared memory, and apply each group's scale to its sum.
  scale-each-block:
    scope: block
    lanes:
      - {name: hopper_wgmma_fp8_block_nt, when: {has_wgmma: true}}
      - *square
      - *ada
      - *library
    how: >-
      Make a stage of the ring one block of k deep. Sum its products unscaled, then multiply by both scales and
      add to FP32 totals, while a second consumer has the tensor cores. The two accumulators limit the tile.
      With few rows, take small tiles and divide k, so that every SM streams weights.
  one-tile:
    scope: block
    lanes: &any-type
      - {name: ada_gemm_k64_warp32_async, when: {dtype: [fp32, fp64], has_async_copy: true, sms: {above: 108}}}
      - {name: matrix_mult, when: {dtype: [fp32, fp64]}}
      - {name: hopper_wgmma_fp8_nt, when: {has_wgmma: true, dtype: fp8}}
      - {name: hopper_wgmma_minimal_bf16_nt, when: {has_wgmma: true, dtype: int8}}
      - {name: hopper_wgmma_f16, when: {has_wgmma: true, dtype: fp16}}
      - {name: hopper_wgmma_bf16_nt, when: {has_wgmma: true, layout: nt}}
      - {name: hopper_wgmma_bf16, when: {has_wgmma: true}}
      - {name: hopper_tensor_core_bf16_async_square_k64, when: {has_tma: true}}
      - {name: ada_tensor_core_bf16, when: {has_async_copy: true, sms: {above: 108}}}
      - {name: cublaslt_bf16}
    how: >-
      Give each product one block, or one warp if it is 32 by 32 or less, and put the batch in the
      grid. Issue every load of both matrices at once, pass one barrier, multiply and store. The time
      is the bytes of a large batch, or the launch of a small one.
  gemv:
    scope: warp
    lanes: *any-type
    how: >-
      Stream the large matrix once, in 16-byte loads, several in flight a thread, and keep the few
      vectors in shared memory. If k is contiguous, give each row a warp and finish with shuffles; if
      not, give each thread a few columns and divide k among warps. Sum on the CUDA cores in FP32 or
      wider. Divide k among blocks too if the rows cannot fill the card.
  simt-tiles:
    scope: block
    lanes:
      - {name: ada_gemm_k64_warp32_async, when: {has_async_copy: true, sms: {above: 108}}}
      - {name: matrix_mult}
    how: >-
      Give each block a tile of 64x64 to 128x128 and each thread a patch of 16 to 64 sums in registers.
      Step along k through two shared stages, filling one while the other is multiplied. Read shared
      memory in vectors, so that nearly every instruction is a multiply-add.
  skinny:
    scope: block
    lanes: &tensor-types
      - {name: hopper_wgmma_fp8_nt, when: {has_wgmma: true, dtype: fp8}}
      - {name: hopper_wgmma_minimal_bf16_nt, when: {has_wgmma: true, dtype: int8}}
      - {name: hopper_wgmma_f16, when: {has_wgmma: true, dtype: fp16}}
      - {name: hopper_wgmma_bf16_nt, when: {has_wgmma: true, layout: nt}}
      - {name: hopper_wgmma_bf16, when: {has_wgmma: true}}
      - {name: hopper_tensor_core_bf16_async_square_k64, when: {has_tma: true}}
      - {name: ada_tensor_core_bf16, when: {has_async_copy: true, sms: {above: 108}}}
      - {name: cublaslt_bf16}
    how: >-
      Cover the short side with one tile, so that the large matrix is read once. Take narrow tiles
      and divide k until every SM is loading, each through a deep ring of stages. If the short side is
      well under 64, make it the instruction's N, which goes down to 8, by computing the transposed product.
  split-k:
    scope: grid
    lanes: *tensor-types
    how: >-
      Keep tensor-core tiles, and give each to several blocks that take a run of k each, so that tiles
      times splits just fills the card. Add the partial tiles at accumulator precision in a fixed order:
      through a cluster's shared memory for a few splits, or through a workspace and a second kernel for
      many, or with no clusters. Then round once.
  wgmma-pipeline:
    scope: cluster
    lanes:
      - {name: hopper_wgmma_fp8_nt, when: {dtype: fp8}}
      - {name: hopper_wgmma_f16, when: {dtype: fp16}}
      - {name: hopper_wgmma_minimal_bf16_nt, when: {dtype: int8}}
      # From about four waves of its 128x256 tiles on, the short lane is near the tuned one.
      - {name: hopper_wgmma_minimal_bf16_nt, when: {layout: nt, outputs: {above: 16777215}}}
      - {name: hopper_wgmma_bf16_nt, when: {layout: nt}}
      - {name: hopper_wgmma_bf16}
    how: >-
      Keep one block on each SM, walking tiles of up to 128x256. One producer thread fills a ring of
      swizzled stages by TMA, guarded by full and empty mbarriers; two consumer warpgroups run wgmma
      on them. Most of the speed is in a deep ring and a large tile; multicasting shared operands in a
      cluster, and storing each tile during the next one's multiplies, add a little. If the last wave leaves
      SMs idle, take smaller tiles, or give those SMs the end of its tiles' k. Build for sm_90a.
  mma-pipeline:
    scope: block
    lanes:
      - {name: hopper_tensor_core_bf16_async_square_k64, when: {has_tma: true}}
      - {name: ada_tensor_core_bf16, when: {has_async_copy: true, sms: {above: 108}}}
      - {name: cublaslt_bf16}
    how: >-
      Give each block a tile of about 128x128 and each warp 64x32 or 64x64 of it. Fill a ring of two to
      four shared stages by cp.async, with one barrier a step. Multiply with WMMA from padded tiles, or,
      for the last of the speed, with ldmatrix and mma.sync from swizzled ones.

skills:
  - id: topic-moe
    when: {strategy: grouped-tiles}
    why: It has the steps around this product, and what bounds it at each batch size.
  - id: topic-quantization
    when: {dtype: [int4, int8]}
    why: It has the formats, the unpacking, and the batch size at which narrow weights stop paying.
  - id: skill-fp8-scaling
    when: {strategy: scale-each-block}
    why: It shows where the scales go, and why the sums must move to FP32 registers after each block.
  - id: skill-async-copy
    when: {strategy: unpack-weights}
    needs: async_copy
    why: The kernel is so short that it must have most of its share of the weights in flight from the start.
  - id: skill-persistent-kernels
    when: {strategy: grouped-tiles}
    why: Dealing out tiles, not groups, keeps a popular expert from holding up the card.
  - id: skill-launch-overhead
    when: {strategy: one-tile, batch: {at_most: sms}}
    why: There is less than a tile for each SM, so the launch is most of the time. Batch the products, or fuse them into a neighbour.
  - id: skill-coalescing
    when: {strategy: [one-tile, gemv]}
    why: Each element is read once, so lay the lanes along whichever axis is contiguous.
  - id: skill-vectorized-access
    when: {strategy: [one-tile, gemv]}
    why: Only 16-byte loads keep enough bytes in flight; a row pitch that is not a multiple of 16 bytes needs a scalar path.
  - id: skill-warp-primitives
    when: {strategy: gemv}
    why: Shuffles turn the lanes' partial sums into one result, once a row.
  - id: skill-split-k-stream-k
    when: {strategy: [skinny, split-k]}
    why: Tiles of the result alone leave SMs idle; dividing k gives them work, at the price of a final sum.
  - id: skill-shared-memory-cache
    when: {strategy: [one-tile, simt-tiles, mma-pipeline]}
    why: Each element that a block loads serves a whole row or column of its tile.
  - id: skill-ilp
    when: {strategy: [gemv, simt-tiles]}
    why: Several independent sums a thread hide latency, and reuse each value that it loads.
  - id: skill-split-k-stream-k
    when: {strategy: simt-tiles, outputs: {at_most: 262144}, k: {above: 2048}}
    why: The result has at most 64 tiles of 64x64, so divide k to occupy the other SMs.
  - id: skill-wgmma-ptx
    when: {has_wgmma: true, strategy: [skinny, split-k, wgmma-pipeline, grouped-tiles, scale-each-block]}
    why: The descriptors, fences and waits must be exact; a wrong one gives wrong sums or serializes every multiply.
  - id: skill-tma-ptx
    when: {has_tma: true, strategy: [skinny, split-k, wgmma-pipeline, grouped-tiles, scale-each-block]}
    why: One thread copies a whole tile, zero-filled at ragged edges. Row pitches must be multiples of 16 bytes.
  - id: skill-mbarrier-pipeline
    when: {has_tma: true, strategy: [skinny, split-k, wgmma-pipeline, grouped-tiles, scale-each-block]}
    why: Each stage needs a full and an empty barrier; a wrong phase or byte count hangs the kernel.
  - id: hw-foundation-tensor-core-specs
    when: {has_wgmma: false, strategy: [skinny, split-k, mma-pipeline]}
    why: The instruction's shapes and operand layouts decide the tile of a warp.
  - id: skill-async-copy
    when: {has_tma: false, strategy: [skinny, split-k]}
    needs: async_copy
    why: A ring of cp.async stages keeps loads in flight without registers.
  - id: skill-async-copy
    when: {strategy: [simt-tiles, mma-pipeline]}
    needs: async_copy
    why: The next stages load while this one is multiplied, and take no registers.
  - id: skill-bank-conflict
    when: {strategy: [simt-tiles, mma-pipeline]}
    why: Operands are read down the columns of a shared tile, which share a bank unless it is padded or swizzled.
  - id: skill-swizzling
    when: {strategy: [skinny, split-k, wgmma-pipeline, mma-pipeline]}
    why: The copy and the multiply must agree on one conflict-free layout of a stage.
  - id: skill-warp-specialization
    when: {strategy: wgmma-pipeline}
    why: A producer that only copies can give its registers to the consumers' accumulators.
  - id: skill-persistent-kernels
    when: {strategy: wgmma-pipeline}
    why: A block that stays loads its next tile during this one's stores, and sets the order of tiles for L2.
  # 2^23 outputs are under two waves of 128x256 tiles.
  - id: skill-split-k-stream-k
    when: {strategy: wgmma-pipeline, outputs: {at_most: 8388608}, k: {above: 2048}}
    why: With so few waves, a part-empty last one is much of the time; idle SMs can take over some of its k.
  - id: skill-clusters-dsmem
    when: {has_clusters: true, strategy: [split-k, wgmma-pipeline]}
    why: A cluster can fetch shared tiles of a and b once, or sum partial tiles with no workspace.
  - id: skill-fp8-scaling
    when: {dtype: fp8}
    why: FP8 needs scale factors, and Hopper's tensor cores sum it with fewer bits than FP32, so move the sums to FP32 registers as you go.
  - id: skill-register-pressure
    when: {strategy: [simt-tiles, wgmma-pipeline, mma-pipeline, scale-each-block]}
    why: The accumulators take most of a thread's registers; check that nothing spills.
  - id: topic-activation-fusion
    when: {fused: true}
    why: Apply the extra work to the finished sums while they are in registers, before the one rounding.

library:
  - when: {wave_size: 64}
    text: Call the platform's BLAS (hipBLAS or rocBLAS) first, and write a kernel only for fused work or a shape where you have timed it as slow.
  - when: {strategy: grouped-tiles}
    text: Time torch._grouped_mm first. A kernel of your own gains most with many small groups, or by fusing the gather or the activation.
  - when: {strategy: unpack-weights}
    text: cuBLASLt has no such product. Take Marlin or Machete from vLLM if you can repack the weights, and otherwise start from the lane.
  - when: {strategy: scale-each-block}
    text: Time cuBLASLt with block scales (from CUDA 12.9) or DeepGEMM first.
  - when: {fused: true}
    text: >-
      If the extra work is a scale, a bias, ReLU or GELU, call cublasLtMatmul with that epilogue. For
      anything else, write the kernel or a CUTLASS epilogue, and time it against cuBLASLt plus a separate pass.
  - when: {batch: {above: 1}}
    text: Call cublasGemmStridedBatchedEx, or cublasLtMatmul with batched layouts. Write your own only if the matrices are much smaller than its tiles.
  - when: {strategy: [gemv, skinny]}
    text: Call cuBLASLt first. If it is near the memory floor that hardware_specs gives, only narrower weights will gain more.
  - text: >-
      Call cuBLASLt: for a plain GEMM it is the right answer, and the tuned lanes gain only a few percent on
      it. Write your own to fuse other work into it, or to learn the technique.

caveats:
  - when: {lane: hopper_wgmma_minimal_bf16_nt, dtype: bf16}
    text: The lane is the whole method in one short file. hopper_wgmma_bf16_nt is the tuned one, with more tilings, multicast and split K.
  - when: {strategy: wgmma-pipeline, lane: [hopper_wgmma_bf16, hopper_wgmma_bf16_nt, hopper_wgmma_f16, hopper_wgmma_fp8_nt]}
    text: Start a kernel of your own from hopper_wgmma_minimal_bf16_nt, which is the same method in one short file. The lane named here is the tuned one, and long.
  - when: {lane: hopper_wgmma_bf16_nt, m: {given: true, at_most: 8}}
    text: Of this lane, read only few_rows.cuh. It streams b with plain loads, and sums with mma.sync, which serves up to 8 rows at the same cost.
  - when: {lane: [hopper_wgmma_bf16, hopper_wgmma_f16], strategy: [gemv, skinny]}
    text: Of this lane, read elastic/kernel.cuh, which swaps the operands so that a few rows cost no more than they are.
  - when: {strategy: gemv, has_wgmma: false}
    text: &general The lane is a general GEMM, there to be beaten. For the shape of a warp-a-row kernel, read the lane reduce_sum_warp.
  - when: {strategy: gemv, has_wgmma: true, dtype: [fp8, int8, fp32, fp64]}
    text: *general
  - when: {strategy: grouped-tiles, has_wgmma: false}
    text: No grouped lane is built for this card, and this one is a plain GEMM. Read hopper_grouped_bf16_nt for the schedule, and judge yours on gemm_grouped_bf16_nt.
  - when: {strategy: unpack-weights, has_wgmma: false}
    text: No 4-bit lane is built for this card, and this one is a BF16 GEMM. Read hopper_w4a16_nt for the unpacking, and judge yours on gemm_w4a16_nt.
  - when: {strategy: scale-each-block, has_wgmma: false}
    text: No block-scaled lane is built for this card, and this one is a BF16 GEMM. Read hopper_wgmma_fp8_block_nt for the scaling, and judge yours on gemm_fp8_block_nt.
  - when: {strategy: grouped-tiles, dtype: [fp16, fp8, int8, int4, tf32, fp32, fp64]}
    text: The grouped lane and its problem are BF16. Route again with no groups for the main loop in {dtype}.
  - when: {strategy: grouped-tiles}
    text: The tokens must already be sorted by expert. For the router's choice of experts, route topk.
  - when: {strategy: unpack-weights}
    text: The problem's weights are offset by 8, with a BF16 scale for each 128 of k and no zero point, so k is a multiple of 128.
  - when: {strategy: unpack-weights, m: {given: true, above: 32}}
    text: The lane is made for up to 32 rows, and unpacks the weights again for every further 16. From about 76 rows the product is bound by arithmetic, so 4-bit weights save memory and little time.
  - when: {strategy: scale-each-block}
    text: The problem is E4M3, with a scale for each row of a and 128 of k, and one for each 128 x 128 of b.
  - when: {strategy: [grouped-tiles, unpack-weights, scale-each-block], layout: [nn, tn, tt]}
    text: The problem's layout is nt, with k contiguous in both inputs.
  - when: {strategy: one-tile}
    text: The lane is a general GEMM, with more machinery than one tile needs.
  - when: {strategy: [skinny, split-k], has_wgmma: false}
    text: The lane has no split of k to read; hopper_wgmma_bf16 has one that needs no clusters, in memory_sum.cuh.
  - when: {lane: [ada_tensor_core_bf16, cublaslt_bf16], strategy: [skinny, split-k, mma-pipeline]}
    text: No pipelined tensor-core lane is built for this card. Read the cp.async ring in hopper_tensor_core_bf16_async_square_k64, which uses nothing newer than sm_80.
  - when: {lane: cublaslt_bf16}
    text: The lane is the library call, as the time to beat.
  - when: {lane: matrix_mult}
    text: The lane is the naive kernel. Read ada_gemm_k64_warp32_async, which is built for sm_89, for the tiled one.
  - when: {dtype: fp32}
    text: If a 10-bit mantissa will do for the inputs, route again with dtype tf32, which can use tensor cores.
  - when: {dtype: fp64}
    text: The lane and its problem are FP32. A100 and H100 have FP64 tensor cores, at twice the rate of their CUDA cores; cuBLAS uses them.
  - when: {dtype: tf32}
    text: The lane is BF16; change its type and instruction, and judge it on the problem gemm_tf32. On Hopper, wgmma takes TF32 only with k contiguous in both inputs.
  - when: {dtype: fp16, has_wgmma: false}
    text: The lane is BF16; build it for FP16, and judge it on the problem gemm_f16.
  - when: {dtype: int8}
    text: No lane or bundled problem is INT8. Change the lane's instruction to s8, which takes twice the k and needs it contiguous in both inputs, and sum in INT32.
  - when: {dtype: fp8, has_wgmma: false}
    text: The lane is BF16; the FP8 problem is gemm_fp8_nt. Check with hardware_specs that the card has an FP8 rate at all.
  - when: {lane: hopper_wgmma_fp8_nt, layout: [nn, tn, tt]}
    text: The lane's layout is nt, since wgmma cannot transpose 8-bit inputs. Store both with k contiguous.
  - when: {lane: hopper_wgmma_fp8_nt, dtype: fp8}
    text: The lane reads E4M3, writes BF16 and applies no scale factors.
  - when: {layout: nt, lane: [hopper_wgmma_f16, hopper_tensor_core_bf16_async_square_k64, ada_tensor_core_bf16, cublaslt_bf16, ada_gemm_k64_warp32_async, matrix_mult]}
    text: The lane and its problem read b as [k,n]; hopper_wgmma_bf16_nt and gemm_bf16_nt show the layout nt.
  - when: {layout: [tn, tt]}
    text: No lane or bundled problem has a stored as [k,m]; change how its tile is loaded.
  - when: {batch: {above: 1}}
    text: The lane and its problem compute one product; add the batch to the index of a tile.
  - when: {fused: true}
    text: The lane fuses nothing. Add your work to it, and judge it on a problem of your own.
  - when: {has_tma: true, has_wgmma: false, strategy: [skinny, split-k, mma-pipeline]}
    text: On sm_100 the peak needs tcgen05, which no lane uses; sm_120 stays with mma.sync. See migration-blackwell and migration-consumer-blackwell.
  - when: {wave_size: 64}
    text: >-
      The lanes are CUDA and must be ported. A 64-lane device has its own matrix instructions and
      fragment layouts, and no cp.async, so stage tiles through registers. See migration-cuda-to-hip.

packets:
  - when: {strategy: grouped-tiles}
    problem: gemm_grouped_bf16_nt
    shape: "groups={groups},m={m},n={n},k={k}"
    baseline: torch._grouped_mm
    success:
      - The verdict is passed on the problem's own shapes, whose data has empty and skewed groups, and on yours.
      - Speedup is at least 0.98 with a few large groups, 1.15 with 128 groups of 256 rows, and 1.00 with a few rows a group.
      - &clean compile_kernel shows no spills and no ptxas warning.
  - when: {strategy: unpack-weights}
    problem: gemm_w4a16_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt on BF16 weights
    success:
      - &passes The verdict is passed on the problem's own shapes, which include ragged ones, and on yours.
      - On a layer of 14336 by 4096, speedup is at least 2.7 at m = 1, and 2.4 at m = 16. The bytes allow 3.9.
      - *clean
  - when: {strategy: scale-each-block}
    problem: gemm_fp8_block_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt with block scales
    success:
      - *passes
      - Speedup over cuBLASLt is at least 1.00 at your shape.
      - *clean
  - when: {dtype: int8}
    baseline: cuBLASLt in INT8, which torch._int_mm calls
    success:
      - The verdict is passed on a problem of your own, with int8 inputs and an int32 output, ragged shapes included. Every element must be equal.
      - Speedup over the library is at least 0.85 at your shape. Short of that, call it.
      - *clean
  - when: {lane: hopper_wgmma_minimal_bf16_nt}
    problem: gemm_bf16_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success:
      - *passes
      - Speedup over cuBLASLt is at least 0.90 at 4096 cubed. With hopper_wgmma_bf16_nt as `baseline`, you see what tuning can add.
      - *clean
  - when: {lane: hopper_wgmma_bf16_nt, strategy: [gemv, skinny]}
    problem: gemm_bf16_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: &streaming
      - *passes
      - &level With the lane as `baseline`, your shape is same or faster.
      - Judge it by its bytes. Once the large matrix has 100 MB, roofline_share is at least 0.75.
      - *clean
  - when: {lane: hopper_wgmma_bf16, strategy: [gemv, skinny]}
    problem: gemm_bf16
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: *streaming
  - when: {lane: hopper_wgmma_f16, strategy: [gemv, skinny]}
    problem: gemm_f16
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: *streaming
  - when: {lane: hopper_wgmma_fp8_nt, strategy: [gemv, skinny]}
    problem: gemm_fp8_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: *streaming
  - when: {lane: hopper_wgmma_fp8_nt}
    problem: gemm_fp8_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success:
      - *passes
      - *level
      - If the kernel is for large shapes, speedup over cuBLASLt is at least 0.90 at 4096 cubed, and 0.80 with partial tiles.
      - *clean
  - when: {lane: hopper_wgmma_f16}
    problem: gemm_f16
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success:
      - *passes
      - *level
      - If the kernel is for large shapes, speedup over cuBLASLt is at least 0.97 at 4096 cubed.
      - *clean
  - when: {lane: hopper_wgmma_bf16_nt}
    problem: gemm_bf16_nt
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: &tuned-bf16
      - *passes
      - *level
      - If the kernel is for large shapes, speedup over cuBLASLt is at least 0.98 at 4096 cubed, and 0.85 at 1024 cubed.
      - *clean
  - when: {lane: hopper_wgmma_bf16}
    problem: gemm_bf16
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: *tuned-bf16
  - when: {lane: [ada_gemm_k64_warp32_async, matrix_mult]}
    problem: gemm_f32
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt in true FP32
    success: &untuned
      - *passes
      - Speedup over cuBLASLt is at least 0.85 at your shape. Short of that, call the library.
      - *clean
  - problem: gemm_bf16
    shape: "m={m},n={n},k={k}"
    baseline: cuBLASLt
    success: *untuned
