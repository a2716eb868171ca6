operator: triage
aliases:
  diagnose: {}
  debug: {}
  symptom: {}
  slow: {symptom: slow}
  bottleneck: {symptom: slow}
  profile: {symptom: slow}
  ncu: {symptom: slow}
pages: [routing-triage-INDEX, reasoning-bottleneck-triage, routing-triage-TASK-PACKET]

facts:
  symptom:
    type: choice
    question: What is wrong? Say slow if the kernel is right and you do not know what holds it back.
    values: [slow, low-memory-bandwidth, memory-latency, uncoalesced-access, bank-conflicts, register-spills,
      low-occupancy, barrier-stalls, divergence, atomic-contention, low-l2-hit-rate, dependency-stalls,
      instruction-overhead, no-tensor-cores, low-tensor-utilization, tail-effect, launch-overhead, wrong-results,
      shared-memory-race, nondeterministic-results, hang, misaligned-address, illegal-address, launch-failure, compile-error,
      noisy-timing, precision-loss]
  dram_percent:
    type: number
    question: What percentage of peak memory bandwidth does it use (gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed)? With no profiler, take its bytes over its time, against the peak from hardware_specs.
  l1_percent:
    type: number
    question: How busy are L1 and shared memory, in percent (l1tex__throughput.avg.pct_of_peak_sustained_elapsed)?
  l2_percent:
    type: number
    question: How busy is L2, in percent (lts__throughput.avg.pct_of_peak_sustained_elapsed)?
  sm_percent:
    type: number
    question: How busy is the busiest part of the SMs, in percent (sm__throughput.avg.pct_of_peak_sustained_elapsed)? With no profiler, take its FLOP rate against the peak.
  tensor_percent:
    type: number
    question: How busy are the tensor cores, in percent (sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed)?
  fma_percent:
    type: number
    question: How busy is the FP32 multiply-add pipe, in percent (sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed)?
  spill_bytes:
    type: number
    question: How many bytes of spill stores does compile_kernel report? Nsight Compute counts their executions in sass__inst_executed_register_spilling.
  local_percent:
    type: number
    question: What percentage of the instructions executed are local loads and stores (sass__inst_executed_local_loads and sass__inst_executed_local_stores over inst_executed)?
  scalar_matmul:
    type: choice
    question: If it is a matrix product that runs no MMA instruction, are its inputs narrow (16 bits or fewer) or fp32?
    values: [narrow, fp32]
  intensity:
    type: number
    question: How many operations does the problem need for each byte that it must move (its FLOPs over the size of its tensors)?
  reloads:
    type: number
    question: How many bytes do its loads and stores ask for, for each that the problem must move (32 times memory_l2_theoretical_sectors_global_ideal, over the size of its tensors)?
  duration_us:
    type: number
    question: How many microseconds does the kernel take (gpu__time_duration.sum)?
  blocks_per_sm:
    type: number
    question: How many blocks does the whole grid have for each SM (launch__grid_size over launch__sm_count)?
  waves:
    type: number
    question: What is the grid's size over the blocks that the card holds at once (launch__waves_per_multiprocessor)?
  excess_sectors_percent:
    type: number
    question: What percentage of global sectors is excess (derived__memory_l2_theoretical_sectors_global_excessive over memory_l2_theoretical_sectors_global)?
  overfetch:
    type: number
    question: How many bytes does device memory move for each that the accesses need (dram__bytes.sum over 32 times memory_l2_theoretical_sectors_global_ideal)?
  bank_conflict_percent:
    type: number
    question: What percentage of shared wavefronts is excess (derived__memory_l1_wavefronts_shared_excessive over memory_l1_wavefronts_shared)?
  atomic_percent:
    type: number
    question: How busy is the busiest L2 atomic unit, in percent (lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed)?
  shared_atomic_percent:
    type: number
    question: What percentage of the instructions executed are atomics on shared memory (smsp__inst_executed_op_shared_atom.sum over smsp__inst_executed.sum)?
  active_lanes:
    type: number
    question: How many of a warp's 32 threads run the average instruction (smsp__thread_inst_executed_pred_on_per_inst_executed.ratio)?
  occupancy_percent:
    type: number
    question: What is the achieved occupancy, in percent (sm__warps_active.avg.pct_of_peak_sustained_active)?
  stall:
    type: choice
    question: Which stall reason is the largest (smsp__average_warps_issue_stalled_REASON_per_issue_active.ratio)?
    values: [long_scoreboard, short_scoreboard, mio_throttle, lg_throttle, tex_throttle, drain, barrier, membar,
      sleeping, wait, branch_resolving, gmma, warpgroup_arrive, math_pipe_throttle, no_instruction,
      no_instructions, imc_miss, dispatch_stall, not_selected, selected, misc]

nodes:
  complaint:
    - {when: {symptom: slow}, next: tensor-roof}
    - {when: {symptom: low-memory-bandwidth}, next: low-memory-bandwidth}
    - {when: {symptom: memory-latency}, next: memory-latency}
    - {when: {symptom: uncoalesced-access}, next: uncoalesced-access}
    - {when: {symptom: bank-conflicts}, next: bank-conflicts}
    - {when: {symptom: register-spills}, next: register-spills}
    - {when: {symptom: low-occupancy}, next: low-occupancy}
    - {when: {symptom: barrier-stalls}, next: barrier-stalls}
    - {when: {symptom: divergence}, next: divergence}
    - {when: {symptom: atomic-contention}, next: atomic-contention}
    - {when: {symptom: low-l2-hit-rate}, next: low-l2-hit-rate}
    - {when: {symptom: dependency-stalls}, next: dependency-stalls}
    - {when: {symptom: instruction-overhead}, next: instruction-overhead}
    - {when: {symptom: no-tensor-cores}, next: no-tensor-cores}
    - {when: {symptom: low-tensor-utilization}, next: low-tensor-utilization}
    - {when: {symptom: tail-effect}, next: tail-effect}
    - {when: {symptom: launch-overhead}, next: launch-overhead}
    - {when: {symptom: wrong-results}, next: wrong-results}
    - {when: {symptom: shared-memory-race}, next: shared-memory-race}
    - {when: {symptom: nondeterministic-results}, next: nondeterministic-results}
    - {when: {symptom: hang}, next: hang}
    - {when: {symptom: misaligned-address}, next: misaligned-address}
    - {when: {symptom: illegal-address}, next: illegal-address}
    - {when: {symptom: launch-failure}, next: launch-failure}
    - {when: {symptom: compile-error}, next: compile-error}
    - {when: {symptom: noisy-timing}, next: noisy-timing}
    - {when: {symptom: precision-loss}, next: precision-loss}

  # A kernel at a roof is done, unless the bytes that fill the memory are waste.
  # The profiles in tests/data/ncu hold the thresholds in place.
  tensor-roof:
    - when: {tensor_percent: {given: true, above: 80}}
      because: the tensor cores are busy {tensor_percent}% of the time
      next: at-roofline
    - next: heavy-spills
  heavy-spills:
    - when: {local_percent: {given: true, above: 10}}
      because: &local "{local_percent}% of the instructions executed load or store local memory"
      next: register-spills
    - next: wasted-bytes
  wasted-bytes:
    # Excess sectors that a cache absorbs cost a kernel at the roof nothing.
    - when: {excess_sectors_percent: {given: true, above: 30}, overfetch: {given: true, above: 1.2}, dram_percent: {given: true, above: 80}}
      because: "{excess_sectors_percent}% of the global sectors are excess, and memory is full with {overfetch} times the bytes needed"
      next: uncoalesced-access
    - next: memory-roof
  memory-roof:
    - when: {dram_percent: {given: true, above: 80}}
      because: device memory runs at {dram_percent}% of its peak
      next: at-roofline
    - next: local-memory

  # Faults that one figure shows. One that can cause another's figure comes before it.
  local-memory:
    - when: {local_percent: {given: true, above: 2}}
      because: *local
      next: register-spills
    - next: spills
  spills:
    - when: {spill_bytes: {given: true, above: 32}}
      because: each thread spills {spill_bytes} bytes to local memory
      next: register-spills
    - next: duration
  duration:
    - when: {duration_us: {given: true, at_most: 3}}
      because: at {duration_us} microseconds, the kernel is little longer than an empty one
      next: launch-overhead
    - next: tiny-grid
  tiny-grid:
    - when: {blocks_per_sm: {given: true, at_most: 0.1}}
      because: &idle the grid has {blocks_per_sm} blocks for each SM, so most SMs get none
      next: too-few-blocks
    - next: light-arithmetic
  light-arithmetic:
    # An H100's CUDA cores do 20 operations while memory moves a byte, so below that tensor cores are not what is missing.
    - {when: {intensity: {given: true, at_most: 16}}, next: atomics}
    - next: narrow-product
  narrow-product:
    - when: {scalar_matmul: {given: true}}
      next: product-type
    - next: atomics
  product-type:
    - when: {scalar_matmul: narrow}
      because: it multiplies reused 16-bit or narrower operands with scalar instructions, and runs no MMA
      next: no-tensor-cores
    - next: atomics
  atomics:
    # An atomic from every thread to one address gives 33%, and one from every block 2%.
    - when: {atomic_percent: {given: true, above: 12}}
      because: one L2 atomic unit is busy {atomic_percent}% of the time
      next: atomic-contention
    - next: shared-atomics
  shared-atomics:
    - when: {shared_atomic_percent: {given: true, above: 4}, dram_percent: {given: true, at_most: 50}}
      because: "{shared_atomic_percent}% of the instructions executed are atomics on shared memory"
      next: atomic-contention
    - next: banks
  banks:
    # A two-way conflict has 50% in excess, and the tuned transpose accepts one.
    - when: {bank_conflict_percent: {given: true, above: 60}}
      because: "{bank_conflict_percent}% of the shared wavefronts are excess"
      next: bank-conflicts
    - next: lone-producer
  lone-producer:
    # Where tensor cores do the work, most other instructions are those of the one thread that feeds them.
    - {when: {tensor_percent: {given: true, above: 25}}, next: reloading}
    - next: busy-lanes
  busy-lanes:
    # Two equal paths give 16 or a little more, and the tuned lanes 27 or more.
    - when: {active_lanes: {given: true, at_most: 22}, sm_percent: {given: true, above: 30}, dram_percent: {given: true, at_most: 65}}
      because: &lanes the average instruction runs on {active_lanes} of a warp's 32 threads
      next: divergence
    - next: reloading
  reloading:
    # Reading a row twice, or a norm's weights once a row, gives 1.5. Reading a vector beside each row of a matrix gives 2 or more.
    - when: {reloads: {given: true, above: 1.8}, intensity: {given: true, at_most: 16}, dram_percent: {given: true, at_most: 65}}
      because: &reloads the problem is bound by its bytes, and the kernel asks for {reloads} times as many
      next: repeated-loads
    - when: {reloads: {given: true, above: 1.8}, intensity: {given: true, at_most: 16}, dram_percent: {given: true, above: 65}, excess_sectors_percent: {given: true, above: 30}}
      because: *reloads
      next: repeated-loads
    - next: sectors
  sectors:
    # A run that is merely misaligned has 20% in excess; a stride of two has 50%.
    - when: {excess_sectors_percent: {given: true, above: 30}}
      because: "{excess_sectors_percent}% of the global sectors requested are excess"
      next: uncoalesced-access
    - next: near-memory-roof

  # Good kernels leave here, before the tests that their idle lanes and few warps would trip.
  near-memory-roof:
    - when: {dram_percent: {given: true, above: 65}}
      because: device memory runs at {dram_percent}% of its peak, and no figure given shows a fault
      next: near-roofline
    - next: near-tensor-roof
  near-tensor-roof:
    - when: {tensor_percent: {given: true, above: 60}}
      because: the tensor cores are busy {tensor_percent}% of the time, and no figure given shows a fault
      next: near-roofline
    - next: near-fma-roof
  near-fma-roof:
    - when: {fma_percent: {given: true, above: 70}}
      because: the FP32 pipe is busy {fma_percent}% of the time, and only tensor cores are faster
      next: near-roofline
    - next: busy-banks
  busy-banks:
    - when: {bank_conflict_percent: {given: true, above: 30}, l1_percent: {given: true, above: 60}}
      because: "{bank_conflict_percent}% of the shared wavefronts are excess, with shared memory at {l1_percent}% of its peak"
      next: bank-conflicts
    - next: small-grid
  small-grid:
    - when: {blocks_per_sm: {given: true, at_most: 0.3}}
      because: *idle
      next: too-few-blocks
    - next: light-fp32
  light-fp32:
    - {when: {intensity: {given: true, at_most: 16}}, next: short-copy}
    - next: fp32-product
  fp32-product:
    - when: {scalar_matmul: {given: true}}
      because: it multiplies reused FP32 operands with scalar instructions, and runs no MMA
      next: no-tensor-cores
    - next: short-copy
  short-copy:
    - when: {duration_us: {given: true, at_most: 20}, dram_percent: {given: true, above: 35}}
      because: device memory averages {dram_percent}% of its peak, over only {duration_us} microseconds
      next: near-roofline
    - next: short-product
  short-product:
    - when: {duration_us: {given: true, at_most: 20}, tensor_percent: {given: true, above: 35}}
      because: the tensor cores average {tensor_percent}% of their peak, over only {duration_us} microseconds
      next: near-roofline
    - next: ramp
  ramp:
    - when: {duration_us: {given: true, at_most: 10}}
      because: in {duration_us} microseconds, starting and draining keep any kernel well below the peaks
      next: launch-overhead
    - next: grid
  grid:
    - when: {blocks_per_sm: {given: true, at_most: 0.7}}
      because: the grid has {blocks_per_sm} blocks for each SM, so some SMs get none
      next: too-few-blocks
    - next: last-wave
  last-wave:
    - when: {waves: {given: true, above: 1, at_most: 1.4}}
      because: "{waves} waves leave the second mostly empty"
      next: tail-effect
    - when: {waves: {given: true, above: 2, at_most: 2.2}}
      because: "{waves} waves leave the third mostly empty"
      next: tail-effect
    - next: streaming-product

  # Which unit is busy.
  streaming-product:
    # Tensor cores do 150 to 300 operations while memory moves a byte, so at 100 they must idle.
    - when: {intensity: {given: true, at_most: 100}, tensor_percent: {given: true, above: 2}}
      next: streaming-work
    - next: tensor-work
  streaming-work:
    - when: {sm_percent: {given: true, above: 70}}
      because: at {intensity} operations a byte the problem is bound by memory, yet the SMs run at {sm_percent}% of their peak
      next: busy-with
    - because: at {intensity} operations a byte the problem is bound by memory, so idle tensor cores are no fault
      next: low-memory-bandwidth
  tensor-work:
    # A kernel with no MMA can show 1%, from the HFMA2 with which the compiler sets registers.
    - when: {tensor_percent: {given: true, above: 2}}
      because: the kernel uses tensor cores, but only {tensor_percent}% of the time
      next: low-tensor-utilization
    - next: idle-lanes
  idle-lanes:
    - when: {active_lanes: {given: true, at_most: 22}}
      because: *lanes
      next: divergence
    - next: fma-work
  fma-work:
    - when: {fma_percent: {given: true, above: 40}}
      because: the FP32 pipe is busy {fma_percent}% of the time, with no sign of tensor-core work
      next: fma-bound
    - next: sm-work
  sm-work:
    - when: {sm_percent: {given: true, above: 70}}
      because: the SMs run at {sm_percent}% of their peak
      next: busy-with
    - next: l1-work
  busy-with:
    - {when: {stall: {given: true}}, next: busy-stall}
    - next: instruction-overhead
  busy-stall:
    - when: {stall: [long_scoreboard, lg_throttle, mio_throttle, tex_throttle]}
      because: warps stall on {stall}, so the busy instructions are loads and stores
      next: too-many-accesses
    - next: instruction-overhead
  l1-work:
    - when: {l1_percent: {given: true, above: 80}}
      because: L1 and shared memory run at {l1_percent}% of their peak
      next: too-many-accesses
    - next: l2-work
  l2-work:
    - when: {l2_percent: {given: true, above: 80}}
      because: L2 runs at {l2_percent}% of its peak
      next: too-many-accesses
    - next: underfilled

  # None is, so the warps are too few or are waiting.
  underfilled:
    - when: {waves: {given: true, at_most: 0.3}}
      because: the grid is {waves} of what the card holds at once
      next: too-few-blocks
    - next: occupancy
  occupancy:
    - when: {occupancy_percent: {given: true, at_most: 25}}
      because: occupancy is {occupancy_percent}%, and no figure given shows a busy unit
      next: low-occupancy
    - next: stall-known
  stall-known:
    - {when: {stall: {given: true}}, next: stall-reason}
    - next: throughputs
  stall-reason:
    - when: {stall: long_scoreboard}
      because: long_scoreboard is a wait for a global or local load
      next: memory-latency
    - when: {stall: [short_scoreboard, mio_throttle]}
      because: "{stall} mostly comes from shared memory"
      next: shared-stall
    - when: {stall: [lg_throttle, tex_throttle, drain]}
      because: "{stall} means that memory instructions are queueing"
      next: too-many-accesses
    - when: {stall: barrier}
      because: warps wait for each other at a block barrier
      next: barrier-stalls
    - when: {stall: [membar, sleeping]}
      because: "{stall} comes from fences or from polling"
      next: fence-stalls
    - when: {stall: wait}
      because: each instruction waits out the fixed latency of the one before
      next: dependency-stalls
    - when: {stall: branch_resolving}
      because: warps wait for the targets of branches
      next: divergence
    - when: {stall: [gmma, warpgroup_arrive]}
      because: warps wait on wgmma
      next: low-tensor-utilization
    - because: "{stall} points at the instructions themselves, not at their data"
      next: instruction-overhead
  shared-stall:
    - when: {bank_conflict_percent: {given: false}}
      because: bank conflicts are the first thing to rule out
      next: bank-conflicts
    - when: {bank_conflict_percent: {given: true, above: 20}}
      because: "{bank_conflict_percent}% of the shared wavefronts are excess"
      next: bank-conflicts
    - when: {bank_conflict_percent: {given: true, at_most: 20}, stall: mio_throttle}
      because: conflicts are few, so it is the number of accesses
      next: too-many-accesses
    - because: conflicts are few, so each result is needed too soon after it is asked for
      next: dependency-stalls
  throughputs:
    # The only tests of the profile that ask. The first holds for any dram_percent that gets here.
    - when: {dram_percent: {at_most: 65}, sm_percent: {above: 50}}
      because: the SMs run at {sm_percent}% of their peak, and memory at {dram_percent}%
      next: instruction-overhead
    - when: {dram_percent: {above: 30}, sm_percent: {at_most: 50}}
      because: memory runs at {dram_percent}% of its peak, and the SMs at {sm_percent}% are not what holds it back
      next: low-memory-bandwidth
    - because: memory at {dram_percent}% and the SMs at {sm_percent}% are both mostly waiting, most often for loads
      next: memory-latency

leaves:
  at-roofline:
    scope: grid
    lanes:
      - {name: probe_wgmma, when: {tensor_percent: {given: true, above: 80}, has_wgmma: true}}
      - {name: probe_mma_sync, when: {tensor_percent: {given: true, above: 80}}}
      - {name: probe_memory_bandwidth}
    how: >-
      Stop tuning instructions. Check with hardware_specs that the bytes and operations are only those
      that the problem needs; if so, only less work is faster: fuse with a neighbour, or narrow the type.
  near-roofline:
    scope: grid
    lanes:
      - {name: probe_wgmma, when: {tensor_percent: {given: true, above: 60}, has_wgmma: true}}
      - {name: probe_mma_sync, when: {tensor_percent: {given: true, above: 60}}}
      - {name: probe_memory_bandwidth}
    how: >-
      Little is left, and on a small problem it is the start and the drain. Compare with a copy or the
      library at the same size first. If they are faster, keep more loads in flight and overlap the stores.
  low-memory-bandwidth:
    scope: thread
    lanes: [{name: probe_vectorized_access}]
    how: Check that accesses coalesce, then put more bytes in flight, with 16-byte loads, several issued before the first is used, on every SM.
  memory-latency:
    scope: thread
    lanes: [{name: probe_memory_latency}]
    how: Find the load that warps wait for, and issue it earlier, beside others. Unroll, prefetch the next tile, and break chains in which one load gives the next one's address.
  uncoalesced-access:
    scope: warp
    lanes: [{name: probe_coalescing}]
    how: Put threadIdx.x on the contiguous axis, for stores as well as loads. Where the two disagree, turn a tile in shared memory.
  repeated-loads:
    scope: block
    lanes: [{name: probe_shared_memory_cache}]
    how: >-
      Find the operand that many warps load again, such as the vector of a matrix-vector product, or the
      keys that several heads share. Load it once, into registers or shared memory, and use it for several rows or heads.
  too-many-accesses:
    scope: block
    lanes: [{name: probe_shared_memory_cache}]
    how: Issue fewer, wider loads and stores. Keep what a block reuses in shared memory, and give each thread several outputs, so that it reuses values in registers.
  bank-conflicts:
    scope: warp
    lanes: [{name: probe_bank_conflict}]
    how: Find the shared access whose lanes fall in one bank at different addresses, usually a column of a tile. Pad the pitch, or swizzle where vectors or TMA need the alignment.
  low-l2-hit-rate:
    scope: grid
    lanes: [{name: probe_l2_access_policy}]
    how: Data that is read once always misses, and that is no fault. For data that is reused, order the blocks so that its readers run together, and only then try eviction hints or persistence.
  register-spills:
    scope: thread
    lanes: [{name: probe_register_pressure}]
    how: Lift a register cap that is too tight, or keep fewer values live, with a smaller patch or less unrolling. A stack frame with no spills is usually an array indexed at run time.
  low-occupancy:
    scope: block
    lanes: [{name: probe_ilp}]
    how: Ask the occupancy tool which resource limits the blocks on an SM. Free just enough for one more, or hide the latency with more independent work in each thread.
  too-few-blocks:
    scope: grid
    lanes: [{name: probe_persistent_kernels}]
    how: Make more blocks, by smaller tiles, by dividing the reduced axis among blocks, or by putting several problems in one launch.
  tail-effect:
    scope: grid
    lanes: [{name: probe_persistent_kernels}]
    how: Choose a tile that makes the grid just under a whole number of waves, or many waves. Or launch one wave of blocks that share the work evenly.
  launch-overhead:
    scope: grid
    lanes: [{name: probe_dependent_launch, when: {has_wgmma: true}}, {name: probe_persistent_kernels}]
    how: Tuning the body gains little. Fuse or batch short kernels, replay them as a CUDA graph, and take synchronization and allocation out of the loop.
  barrier-stalls:
    scope: block
    lanes: [{name: probe_barrier_optimization}]
    how: Find what the last warp to arrive was doing, and even out that work. Then use fewer barriers, by shuffles or two buffers, and smaller blocks, so that another runs meanwhile.
  fence-stalls:
    scope: grid
    lanes: [{name: probe_memory_ordering}]
    how: Fence once a block, not once a thread, at the narrowest scope that is right. Let one thread poll, and publish early what others wait for.
  atomic-contention:
    scope: grid
    lanes: [{name: probe_atomic_reduction}]
    how: Combine in registers, then in the warp, then in the block, and issue one atomic a block. Give a histogram private copies in shared memory.
  divergence:
    scope: warp
    lanes: [{name: probe_branch_elimination, when: {stall: branch_resolving}}, {name: probe_warp_divergence}]
    how: Make conditions agree across a warp, by grouping like work or giving a long item a whole warp. Turn short branches into selects, and make blocks whole warps.
  dependency-stalls:
    scope: thread
    lanes: [{name: probe_ilp}]
    how: Break the serial chain into several independent accumulators, and load operands an iteration before they are used.
  instruction-overhead:
    scope: thread
    lanes: [{name: probe_fast_math}]
    how: >-
      Find the busiest pipe and give it less. Look for accidental doubles, division and remainder by a
      variable, exact exp or division where an approximation will do, and index arithmetic for each element.
  fma-bound:
    scope: warp
    lanes: [{name: probe_wmma}]
    how: If the work is a matrix product and its inputs may be rounded, move it to tensor cores. If it must stay FP32, raise the share of multiply-adds with a larger patch a thread.
  no-tensor-cores:
    scope: warp
    lanes: [{name: probe_wmma}]
    how: Move the product to tensor cores, with WMMA or mma.sync, or wgmma on Hopper. FP32 inputs must be rounded to TF32 for that; if they may not be, give each thread a larger patch.
  low-tensor-utilization:
    scope: block
    lanes: [{name: probe_wgmma, when: {has_wgmma: true}}, {name: probe_mma_sync}]
    how: >-
      Feed the tensor cores, with larger tiles, a ring of asynchronous copies and a conflict-free layout,
      and overlap other work with the multiplies. On Hopper use wgmma, and heed ptxas if it says they are serialized.
  wrong-results:
    scope: block
    lanes: [{name: probe_barrier_optimization}]
    how: >-
      Read where evaluate_kernel says the errors lie, and shrink the shape. Errors at an edge are a tail;
      everywhere, a layout or an uncleared sum; in places that move between runs, a missing barrier or fence.
  shared-memory-race:
    scope: block
    lanes: [{name: probe_barrier_optimization}]
    how: Put a barrier between the write and the other threads' reads, and another before the buffer is written again. Inside one warp, __syncwarp is enough.
  nondeterministic-results:
    scope: grid
    lanes: [{name: probe_memory_ordering}]
    how: Differences in the last bits come from floating-point atomics, so sum in a fixed order. Larger ones are a race or uninitialized memory; run profile_kernel in the mode racecheck, and compute-sanitizer's initcheck.
  precision-loss:
    scope: thread
    lanes: [{name: probe_floating_point_accuracy}]
    how: Accumulate in FP32 and round once, subtract the maximum before exp, and avoid differences of large sums. Build without --use_fast_math to see whether it is the cause.
  hang:
    scope: block
    lanes: [{name: probe_barrier_optimization}]
    how: >-
      Look for a barrier or shuffle that some threads skip, an mbarrier with the wrong count, bytes or
      phase, and a spin on a block that is not resident. Bound every spin, and print who was waiting.
  misaligned-address:
    scope: thread
    lanes: [{name: probe_vectorized_access}]
    how: An access must be aligned to its own size. Check the row pitch and the offset behind every vector cast, and each array carved from dynamic shared memory.
  illegal-address:
    scope: thread
    lanes: [{name: probe_coalescing}]
    how: Look for an unguarded last tile, an index that overflows 32 bits, a host pointer, and too little dynamic shared memory. The memcheck mode of profile_kernel names the line.
  launch-failure:
    scope: block
    lanes: [{name: probe_register_pressure}]
    how: >-
      Read cudaGetLastError straight after the launch. Check the block's threads and registers with the
      occupancy tool, the opt-in for over 48 KiB of shared memory, the grid's limits, and the build's target.
  compile-error:
    scope: thread
    lanes: [{name: probe_compiler_hints}]
    how: Fix the first error from compile_kernel, and pass its text to query. If ptxas refuses an instruction, check the target; wgmma and setmaxnreg need sm_90a.
  noisy-timing:
    scope: grid
    lanes: [{name: probe_memory_bandwidth}]
    how: Warm up, time on the device, put L2 in the same state before every run, and alternate the two sides on the same random data. evaluate_kernel does all of that.

skills:
  - id: skill-coalescing
    when: {strategy: at-roofline, excess_sectors_percent: {given: true, above: 30}}
    why: Many of the sectors requested are excess, so memory may be busy with bytes that nobody uses.
  - id: skill-register-pressure
    when: {strategy: at-roofline, spill_bytes: {given: true, above: 32}}
    why: Spilled registers may be part of the traffic.
  - id: hw-foundation-tensor-core-specs
    when: {strategy: [at-roofline, near-roofline], tensor_percent: {given: true, above: 60}}
    why: It says how much of the peak each instruction and type can reach.
  - id: hw-foundation-memory-hierarchy
    when: {strategy: [at-roofline, near-roofline], dram_percent: {given: true, above: 65}}
    why: It says how much of the peak a plain copy reaches.
  - id: topic-activation-fusion
    when: {strategy: at-roofline}
    why: A pass over memory that is fused away is the gain that remains.
  - id: skill-coalescing
    when: {strategy: [uncoalesced-access, low-memory-bandwidth]}
    why: A warp pays for every 32-byte sector that it touches, used or not.
  - id: skill-shared-memory-cache
    when: {strategy: [uncoalesced-access, repeated-loads, too-many-accesses]}
    why: A shared tile is loaded once, coalesced, and then read in any order.
  - id: skill-vectorized-access
    when: {strategy: misaligned-address}
    why: It has the alignment rule, and how to peel a row that breaks it.
  - id: skill-ilp
    when: {strategy: [memory-latency, dependency-stalls]}
    why: Independent instructions of one thread overlap their waits.
  - id: skill-vectorized-access
    when: {strategy: [low-memory-bandwidth, memory-latency, too-many-accesses]}
    why: A 16-byte access moves more bytes for each instruction and each wait.
  - id: skill-ilp
    when: {strategy: [low-memory-bandwidth, near-roofline]}
    why: Bandwidth is the bytes in flight over the latency.
  - id: skill-bank-conflict
    when: {strategy: bank-conflicts}
    why: It shows how to count the ways of a conflict, and the padding that removes it.
  - id: skill-swizzling
    when: {strategy: bank-conflicts}
    why: An XOR of the index does the same with no padding, and keeps vectors aligned.
  - id: skill-persistent-kernels
    when: {strategy: low-l2-hit-rate}
    why: The order of tiles decides what is still in L2 when it is needed again.
  - id: skill-l2-access-policy
    when: {strategy: low-l2-hit-rate}
    needs: l2_persistence
    why: Hints keep a reused buffer from being evicted by a stream.
  - id: skill-occupancy
    when: {strategy: low-occupancy}
    why: It says which limit binds, and when more warps would not help.
  - id: skill-register-pressure
    when: {strategy: [register-spills, low-occupancy]}
    why: Fewer live values mean fewer spills, or more warps.
  - id: skill-compiler-hints
    when: {strategy: register-spills}
    why: __launch_bounds__ sets the register cap, and unrolling makes array indices constant.
  - id: skill-ilp
    when: {strategy: low-occupancy}
    why: A few warps with much independent work hide as much latency as many.
  - id: skill-persistent-kernels
    when: {strategy: tail-effect}
    why: Blocks that stay can share out work in pieces finer than a wave.
  - id: skill-split-k-stream-k
    when: {strategy: [too-few-blocks, tail-effect]}
    why: Dividing the reduced axis makes work for the idle SMs.
  - id: skill-occupancy
    when: {strategy: [too-few-blocks, tail-effect, memory-latency]}
    why: The blocks that fit on an SM set the size of a wave, and the warps that can hide a wait.
  - id: skill-launch-overhead
    when: {strategy: launch-overhead}
    why: Graphs, batching and fusion each remove a different part of the cost.
  - id: skill-dependent-launch
    when: {strategy: launch-overhead, has_clusters: true}
    why: From sm_90 on, a kernel can start while the one before it drains.
  - id: skill-barrier-optimization
    when: {strategy: barrier-stalls}
    why: It says which barriers can go, and which can be narrowed.
  - id: skill-memory-ordering
    when: {strategy: fence-stalls}
    why: A release and an acquire at the right scope cost less than a full fence in every thread.
  - id: skill-atomic-reduction
    when: {strategy: atomic-contention}
    why: Atomics on one address run one after another.
  - id: skill-warp-primitives
    when: {strategy: [barrier-stalls, atomic-contention]}
    why: Shuffles combine a warp's values with no barrier and no atomic.
  - id: skill-warp-divergence
    when: {strategy: divergence}
    why: A warp runs every path that any of its lanes takes.
  - id: skill-fast-math
    when: {strategy: instruction-overhead}
    why: Exact division, exp and their kin are long sequences with short approximations.
  - id: skill-compiler-hints
    when: {strategy: [instruction-overhead, dependency-stalls]}
    why: Constant sizes, __restrict__ and measured unrolling let the compiler drop and reorder instructions.
  - id: skill-branch-elimination
    when: {strategy: [divergence, instruction-overhead]}
    why: A short branch is cheaper as a select, a min or a max.
  - id: hw-foundation-tensor-core-specs
    when: {strategy: [fma-bound, no-tensor-cores, low-tensor-utilization]}
    why: It has the rates, types and shapes of each instruction.
  - id: skill-ilp
    when: {strategy: [fma-bound, repeated-loads, too-many-accesses]}
    why: Several outputs a thread reuse each operand that it loads.
  - id: skill-wgmma-ptx
    when: {strategy: [no-tensor-cores, low-tensor-utilization], has_wgmma: true}
    why: WMMA and mma.sync cannot reach Hopper's peak, nor can a wgmma that is waited for at once.
  - id: skill-async-copy
    when: {strategy: [memory-latency, low-tensor-utilization]}
    needs: async_copy
    why: The next tiles load during this one's arithmetic, and take no registers.
  - id: skill-swizzling
    when: {strategy: low-tensor-utilization}
    why: Conflicts on the operand tiles starve the multiplies.
  - id: skill-warp-specialization
    when: {strategy: low-tensor-utilization, has_wgmma: true}
    why: Warps that only copy leave the others free to multiply.
  - id: reasoning-runtime-errors
    when: {strategy: [wrong-results, hang, misaligned-address, illegal-address, launch-failure]}
    why: It goes from the error's text or pattern to its causes.
  - id: skill-barrier-optimization
    when: {strategy: [wrong-results, shared-memory-race, hang]}
    why: Every thread must reach a barrier, and a shared buffer needs one before it is reused as well as before it is read.
  - id: skill-mbarrier-pipeline
    when: {strategy: hang, has_tma: true}
    why: A wrong arrival count, byte count or phase waits for ever.
  - id: skill-floating-point-accuracy
    when: {strategy: [precision-loss, nondeterministic-results]}
    why: It says how much error the type and the order of a sum explain.
  - id: skill-memory-ordering
    when: {strategy: [wrong-results, nondeterministic-results, hang]}
    why: Data or a flag passed between blocks needs a release and an acquire.
  - id: skill-fast-math
    when: {strategy: precision-loss}
    why: It says what each approximation and flag gives up.
  - id: skill-occupancy
    when: {strategy: launch-failure}
    why: A block that needs more than one SM has cannot launch.
  - id: reasoning-compile-errors
    when: {strategy: compile-error}
    why: It goes from the message of nvcc, ptxas or the linker to the fix.
  - id: reasoning-benchmarking
    when: {strategy: noisy-timing}
    why: Caches, clocks and the data itself all change a kernel's time.

library:
  - when: {strategy: [fma-bound, no-tensor-cores, low-tensor-utilization]}
    text: If the kernel is a plain matrix product, call cuBLASLt; routing_decision for gemm says when not to.
  - when: {strategy: atomic-contention}
    text: If the kernel is a plain reduction or histogram, call cub::DeviceReduce or cub::DeviceHistogram.

caveats:
  - when: {strategy: at-roofline, excess_sectors_percent: {given: true, above: 30}, overfetch: {given: false}}
    text: "{excess_sectors_percent}% of the sectors are excess, so this may be a roofline of wasted bytes. Compare dram__bytes_read.sum with the size of the inputs."
  - when: {symptom: slow, dram_percent: {given: false}, strategy: [memory-latency, low-occupancy, barrier-stalls, too-many-accesses, divergence, tail-effect]}
    text: Give `dram_percent` and `tensor_percent` too. A kernel at its roofline can show this same figure, and needs no fix.
  - when: {symptom: slow, spill_bytes: {given: true, above: 0, at_most: 32}}
    text: A spill of {spill_bytes} bytes was passed over; it matters only inside the hot loop.
  - when: {strategy: instruction-overhead, stall: [no_instruction, no_instructions]}
    text: This stall is a wait for the instruction cache, so unroll and inline less.
  - when: {strategy: instruction-overhead, stall: imc_miss}
    text: This stall is a miss in the constant cache, which every short kernel has at its start. Keep tables that lanes index differently out of constant memory.
  - when: {strategy: [wrong-results, shared-memory-race, hang, illegal-address, launch-failure, compile-error]}
    text: The lane does not reproduce this failure; it is working code on the nearest subject.
  - when: {wave_size: 64}
    text: The metrics and thresholds are Nsight Compute's, for 32-lane warps, and the probes are CUDA; see migration-cuda-to-hip.

packets:
  - when: {strategy: compile-error}
    baseline: the source as it is
    success:
      - compile_kernel reports no error and no ptxas warning for the target that will run it.
      - &passes The verdict is passed on every shape of the problem, the ragged ones included.
  - when: {strategy: [wrong-results, shared-memory-race, nondeterministic-results, precision-loss, hang, misaligned-address, illegal-address, launch-failure]}
    baseline: the failing run, at the smallest shape that still fails
    success:
      - The verdict at that shape is passed, three times running, since a race can pass once.
      - *passes
  - when: {strategy: noisy-timing}
    baseline: the same kernel
    success:
      - Against itself as `baseline`, the kernel is same, with an interval narrower than the gain that you are looking for.
  - when: {strategy: [at-roofline, near-roofline]}
    baseline: the library, or a copy of the bytes that the problem needs
    success:
      - *passes
      - Speedup is at least 0.90 over the copy, or 0.85 over cuBLASLt. If it already is, stop.
  - when: {strategy: launch-overhead}
    baseline: the whole sequence of launches as it is
    success:
      - *passes
      - The sequence is faster. The judge counts the gaps between kernels but not the host's time, so time that in your program.
  - when: {strategy: register-spills}
    baseline: &last your best run so far, by its run_id
    success:
      - *passes
      - compile_kernel shows no spills, or fewer.
      - The comparison is faster; fewer spills at a lower occupancy can be slower.
  - baseline: *last
    success:
      - *passes
      - The comparison is faster, after one change.
      - The figure that led here has moved. Route again with the new profile, since the bottleneck moves too.
