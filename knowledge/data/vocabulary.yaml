# The values that a page's front matter may use. `warpsmith validate` holds the pages to them.
type: [skill, hardware, reasoning, topic, migration, code-walkthrough, operator-routing, source-reference]
vendor: [nvidia, amd, hygon]
architectures: [sm80, sm86, sm89, sm90, sm90a, sm100, sm100a, sm120, gfx906, gfx90a, gfx928, gfx936, gfx942, gfx950]
languages: [cuda-cpp, ptx, hip, triton, cute-dsl, python]
# verified: a probe shows it. source-reported: a cited source says so. inferred: our reasoning.
confidence: [verified, source-reported, inferred]
# What the page rests on: our probes, a vendor's documents, source code, or reasoning.
evidence_level: [measured, spec, source, inferred]
access: [protected]
symptoms: [low-memory-bandwidth, memory-latency, uncoalesced-access, bank-conflicts, register-spills, low-occupancy,
  barrier-stalls, divergence, atomic-contention, low-l2-hit-rate, dependency-stalls, instruction-overhead,
  low-tensor-utilization, tail-effect, launch-overhead, wrong-results, nondeterministic-results, hang,
  misaligned-address, illegal-address, launch-failure, compile-error, noisy-timing, precision-loss]
tags: [accumulation, accumulators, accuracy, activation, ada, alignment, ampere, argmax, arithmetic-intensity,
  async-copy, aten, atomics, attention, autograd, autotuning, backward, bank-conflicts, barrier, baselines,
  benchmarking, blackwell, blas, block-scaled, block-scaling, block-size, bottleneck, branchless, broadcast,
  build-flags, cache-policy, ck-tile, clocks, clusters, coalescing, compaction, compile-errors, compiler,
  compute-sanitizer, contention, control-flow, convolution, cp-async, cp-async-bulk, cross-entropy, cub, cublaslt,
  cuda-events, cuda-graphs, custom-operator, cute, cute-dsl, cutlass, data-layout, data-reuse, dcu, deadlock, debugging,
  decision-tree, decode, decoupled-look-back, dependent-launch, dequantization, determinism, diagnosis,
  distributed-shared-memory, divergence, division, dtk, elementwise, epilogue, error-codes, eviction-hints, extension,
  fast-math, fence, floating-point, forward-progress, fp4, fp8, fused-add-norm, gelu, gemm, gemv, global-memory, gluon,
  griddepcontrol, grouped-gemm, h100, h200, hbm, hip, hipprof, histogram, hopper, host-synchronization, hygon, ilp,
  inline-ptx, instruction-count, int4, intrinsics, kernel-fusion, kernel-overlap, kv-cache, l2-cache, l2-flush, latency,
  latency-hiding, launch-bounds, launch-configuration, launch-overhead, layernorm, ldmatrix, lds, lightop, linker,
  load-balance, load-balancing, local-memory, loop-unrolling, masking, matmul, matrix-descriptor, mbarrier,
  memory-bandwidth, memory-hierarchy, memory-model, mfma, min-max, mma, mma-sync, mmac, moe, multi-gpu, multicast,
  named-barrier, nan, ncu, normalization, nsight-compute, numerical-stability, nvcc, nvfp4, nvlink, occupancy,
  online-softmax, optimization-order, outliers, padding, paged-attention, pdl, peak-flops, permute, persistence,
  persistent-kernel, ping-pong, pipelining, pointwise, porting, predication, prefix-sum, producer-consumer,
  profiler-permissions, profiling, protected, proxy-fence, ptx, ptxas, pytorch, quantization, race-condition, reduction,
  registers, restrict, rmsnorm, rocm, roofline, rope, routing, row-reduction, runtime-api, runtime-errors, sampling,
  scan, scheduler, serialization, serving, setmaxnreg, sglang, shared-memory, skill-routing, softmax, sort, sparsity,
  special-function-unit, specialization, spills, split-k, stall-reasons, statistics, stmatrix, stream-k, streams,
  strides, success-criteria, summation, swiglu, swizzle, syncthreads, tails, task-packet, tcgen05, tensor-core,
  tensor-cores, tensor-map, tf32, ties, tile-scheduling, tile-size, tiling, timing, tma, tmem, tolerance, top-k,
  torch-compile, transcendentals, transpose, triage, triton, tutorial, uninitialized-memory, upstream, vectorized-loads,
  vllm, warp, warp-shuffle, warp-specialization, warp-vote, warpgroup, wave-quantization, wave64, weight-only, wgmma,
  wmma]
