operator: attention
aliases:
  sdpa: {}
  scaled_dot_product_attention: {}
  self attention: {}
  mha: {}
  gqa: {}
  mqa: {kv_heads: 1}
  flash attention: {phase: prefill}
  prefill: {phase: prefill}
  causal attention: {phase: prefill, causal: true}
  flex attention: {phase: prefill, modified: true}
  attention backward: {phase: prefill, backward: true}
  decode: {phase: decode}
  decode attention: {phase: decode}
  flash decoding: {phase: decode}
  paged attention: {phase: decode, paged: true}
  paged decode: {phase: decode, paged: true}
pages: [routing-attention-INDEX, routing-attention-TASK-PACKET]

facts:
  phase:
    type: choice
    question: Has each sequence many queries (prefill, as in training too), or one new token that reads a cache (decode)?
    values: [prefill, decode]
  seq:
    type: count
    question: How many keys has a sequence (the longest, if they differ)?
  batch:
    type: count
    question: How many sequences are there?
    default: 1
  heads:
    type: count
    question: How many query heads are there?
  kv_heads:
    type: count
    question: How many key and value heads are there (as many as query heads, unless those are grouped)?
  dim:
    type: count
    question: How many elements has one head?
    default: 128
  causal:
    type: boolean
    question: In prefill, does a query see only the keys up to its own?
    default: false
  paged:
    type: boolean
    question: Do the keys and values lie in pages, which a table finds?
    default: false
  mixed_lengths:
    type: boolean
    question: Do the sequences differ widely in length?
    default: false
  modified:
    type: boolean
    question: Are the scores changed in another way, as by a window, a bias or a soft cap?
    default: false
  dtype:
    type: choice
    question: What is the type of the keys and values?
    values: [bf16, fp16, fp8, fp32]
    default: bf16
  backward:
    type: boolean
    question: Is it the backward pass?
    default: false

derived:
  caches: [batch, kv_heads]
  queries: [batch, heads, seq]

nodes:
  queries-a-sequence:
    - when: {phase: decode}
      because: one query uses each cached key once, so the time is that of reading the cache
      next: balance
    - because: each key serves many queries, so the time is the tensor cores'
      next: scores
  balance:
    - when: {mixed_lengths: true}
      because: a block for each sequence would leave the card waiting for the longest
      next: split-cache
    - next: fill
  fill:
    # From about four waves on, a part-empty last one costs less than a merge.
    - when: {caches: {given: true, above: 512}}
      because: "{batch} sequences with {kv_heads} KV heads each are several for every SM"
      next: whole-caches
    - because: sequences times KV heads are too few to keep {sms} SMs evenly busy
      next: split-cache
  scores:
    - when: {modified: true}
      because: a changed score is a line of Triton, and would disturb a hand-made schedule
      next: compiled-tiles
    - next: instruction
  instruction:
    - when: {has_wgmma: true}
      because: the card has wgmma, which runs while other warps take exponentials
      next: alternating-warpgroups
    - because: the card has no wgmma, so a compiler's schedule is near the best
      next: compiled-tiles

leaves:
  split-cache:
    scope: grid
    lanes: &decode
      - {name: hopper_paged_decode_bf16, when: {has_wgmma: true}}
      - {name: triton_attention_bf16}
    how: >-
      Lay all the sequences' keys end to end, and give every SM an equal run of them. Stream each run through
      a deep ring of stages, with the query heads that share a KV head as the rows of one small tensor-core tile.
      Keep a maximum, a sum and an output for each piece, and merge a sequence's pieces by rescaling them to one maximum.
  whole-caches:
    scope: block
    lanes: *decode
    how: >-
      Give each block whole sequences of one KV head, so that next to nothing is merged. Stream the keys and values
      through a deep ring of stages, with the query heads that share them as the rows of one small tensor-core tile.
  alternating-warpgroups:
    scope: block
    lanes:
      - {name: hopper_attention_causal_bf16, when: {causal: true}}
      - {name: hopper_attention_bf16}
    how: >-
      Keep one block on each SM. Each consumer warpgroup holds 64 queries and their output in registers, and a
      producer streams keys and values past by TMA. Narrow the scores in registers to make the second product's
      operand. Issue the next block's scores before this block's softmax, and let the warpgroups take turns on
      the tensor cores, so that the exponentials are hidden. Build for sm_90a.
  compiled-tiles:
    scope: block
    lanes:
      - {name: triton_attention_causal_bf16, when: {causal: true}}
      - {name: triton_attention_bf16}
    how: >-
      Write it in Triton. A program keeps a tile of one head's queries and walks the keys in blocks, with a
      running maximum and sum, so that the scores never reach memory. Skip the blocks that are wholly masked,
      and mask only those that an edge crosses. Then sweep the tile, the warps and the stages with tune_kernel.

skills:
  - id: topic-decode-attention
    when: {phase: decode}
    why: It shows how to divide the cache among the SMs, and how to merge the pieces.
  - id: topic-attention
    why: It has the online softmax that every design shares, and the ways in which it goes wrong.
  - id: skill-split-k-stream-k
    when: {strategy: split-cache}
    why: Dealing out equal runs of keys is stream-K, with a rescaling in the final sum.
  - id: skill-async-copy
    when: {phase: decode}
    needs: async_copy
    why: Only a ring of copies keeps enough bytes in flight. Look up each page well before its copy is due.
  - id: skill-dependent-launch
    when: {strategy: split-cache, has_clusters: true}
    why: The merge is so short that its launch is most of it, unless it starts early.
  - id: skill-wgmma-ptx
    when: {strategy: alternating-warpgroups}
    why: The weights are an operand from registers, and V is read transposed. Touching an accumulator too early serializes every multiply.
  - id: skill-tma-ptx
    when: {strategy: alternating-warpgroups}
    why: One thread copies a block of keys. It fills with zeros past the end, and those keys must still be masked.
  - id: skill-warp-specialization
    when: {strategy: alternating-warpgroups}
    why: The producer gives its registers to the consumers, and named barriers make those take turns.
  - id: skill-persistent-kernels
    when: {strategy: alternating-warpgroups}
    why: A block that stays loads its next tile during this one's end. Under a causal mask, start the longest tiles first.
  - id: skill-fast-math
    when: {phase: prefill}
    why: Fold the scale and log2(e) into one multiply-add, and use the hardware's exp2.
  - id: skill-register-pressure
    when: {phase: prefill}
    why: The scores and the output take most of a thread's registers, which limits the block of keys.
  - id: reasoning-pytorch-triton-errors
    when: {strategy: compiled-tiles}
    why: It explains Triton's errors, such as a tile that is too large for shared memory.
  - id: skill-fp8-scaling
    when: {dtype: fp8}
    why: FP8 keys and values need scales. Fold the keys' into the softmax's, and the values' into the last division.

library:
  - when: {modified: true}
    text: Try PyTorch's flex_attention, or FlashInfer for decode, before you write a kernel.
  - when: {phase: decode}
    text: Call FlashInfer or FlashAttention's KV-cache kernel first. If it is within a tenth of a plain read of the cache, only a narrower cache will gain more.
  - when: {has_wgmma: true, seq: {given: true, at_most: 512}}
    text: Call scaled_dot_product_attention with cuDNN's back end, which need not be the default. On sequences this short, the lanes gain most where heads are grouped or tiles are few. With many ungrouped heads of 128 tokens or fewer, they are about level with it, or up to a fifth slower.
  - when: {has_wgmma: true}
    text: Call scaled_dot_product_attention with cuDNN's back end, which need not be the default. The lanes gain up to about a fifth on it, for the forward pass at their own types and head sizes.
  - text: Call scaled_dot_product_attention, and time each of its back ends. Write your own to change what is computed.

caveats:
  - when: {phase: decode, kv_heads: {given: true}, heads: {given: true, above: kv_heads}}
    text: "{heads} query heads share {kv_heads} KV heads. Read each KV head once for its whole group, or the traffic grows by that ratio."
  - when: {phase: decode, has_wgmma: false}
    text: No decode lane is built for this card, and this one is for prefill. Read hopper_paged_decode_bf16 for the design, and judge yours on paged_decode_bf16.
  - when: {lane: hopper_paged_decode_bf16, paged: false}
    text: The lane and its problem read pages of 16 tokens. A dense cache is the case of a table that counts upwards.
  - when: {lane: hopper_paged_decode_bf16, dim: {above: 128}}
    text: &decode-dim The lane and its problem have heads of 128, not {dim}.
  - when: {lane: hopper_paged_decode_bf16, dim: {at_most: 127}}
    text: *decode-dim
  - when: {phase: decode, modified: true}
    text: The lane's scores are plain. Change them where it masks the end of a sequence.
  - when: {phase: prefill, dim: {above: 128}}
    text: The lane and its problem have heads of 64 or 128. At {dim}, the output takes more registers, so shorten the block of keys.
  - when: {phase: prefill, dim: {above: 64, at_most: 127}}
    text: The lane and its problem have heads of 64 or 128. Pad {dim} to 128 with zeros as you load it.
  - when: {phase: prefill, dim: {at_most: 63}}
    text: The lane and its problem have heads of 64 or 128. Pad {dim} to 64 with zeros as you load it.
  - when: {phase: prefill, paged: true}
    text: The lane reads dense keys and values. hopper_paged_decode_bf16 shows the walk through a page table.
  - when: {phase: prefill, mixed_lengths: true}
    text: The lane's sequences have one length. Pack yours end to end, and give each tile its sequence's start and length.
  - when: {phase: prefill, seq: {given: true, at_most: 512}}
    text: At {seq} tokens, moving the tensors takes as long as the products. Judge the kernel by its bytes too.
  - when: {phase: prefill, queries: {given: true, at_most: 8192}}
    text: There are too few tiles of queries for {sms} SMs. Take shorter tiles, or divide the keys as decode does.
  - when: {strategy: alternating-warpgroups}
    text: For a first kernel, read triton_attention_bf16, which is the same algorithm in a page.
  - when: {strategy: compiled-tiles, modified: true}
    text: The lane's scores are plain. Add your change, and judge it on a problem of your own.
  - when: {dtype: [fp16, fp8, fp32]}
    text: The lane and its problem are BF16; change the type to {dtype}, and define a problem of your own.
  - when: {backward: true}
    text: The lane and its problem are the forward pass. The backward pass recomputes the weights from each row's log-sum-exp, so save that.
  - when: {wave_size: 64}
    text: The lane is Triton, which also builds for AMD's cards, but the judge runs only on NVIDIA's. See migration-cuda-to-hip.

packets:
  - when: {phase: decode}
    problem: paged_decode_bf16
    shape: "batch={batch},seq={seq},heads={heads},kv_heads={kv_heads}"
    baseline: a read of the same bytes
    success:
      - &passes The verdict is passed on the problem's own shapes, which include ragged ones and peaked scores, and on yours.
      - With a cache of a gigabyte, speedup over the read is at least 0.90. For one long sequence, or very mixed lengths, it is at least 0.78.
      - &clean compile_kernel shows no spills and no ptxas warning.
  - when: {lane: hopper_attention_bf16}
    problem: attention_bf16
    shape: &prefill "batch={batch},seq={seq},heads={heads},kv_heads={kv_heads},dim={dim}"
    baseline: &pytorch PyTorch's fastest attention
    success: &tuned
      - *passes
      - Speedup is at least 0.90 from 4096 tokens with heads of 128, and 0.85 at 1024 tokens or with heads of 64.
      - *clean
  - when: {lane: hopper_attention_causal_bf16}
    problem: attention_causal_bf16
    shape: *prefill
    baseline: *pytorch
    success: *tuned
  - when: {lane: triton_attention_causal_bf16}
    problem: attention_causal_bf16
    shape: *prefill
    baseline: *pytorch
    success: &compiled
      - *passes
      - With the lane as `baseline`, your shape is same or faster.
  - problem: attention_bf16
    shape: *prefill
    baseline: *pytorch
    success: *compiled
