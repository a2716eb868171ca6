#!/bin/sh
# Refits the cost model for the attached Hopper card: ../cost_constants.cuh and
# ../correction_weights.cuh.
#
#     refit.sh TIMES [SHAPES]
#
# Times SHAPES random shapes (300 by default) for each of the three kinds of operand, adds them to
# the file TIMES, and fits the constants to that whole file. With 0 shapes it needs no GPU:
#
#     refit.sh benches/data/gemm-plans-h100.txt 0
#
# The sweep times only plans that the present constants think likely, so on a new card run it twice.
# It needs a C++17 compiler, and to time, nvcc and Python. CUPTI is the path of libcupti.so, if the
# loader does not find it.
set -eu
times=${1:?usage: refit.sh TIMES [SHAPES]}
shapes=${2:-300}
here=$(dirname "$0")
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

if [ "$shapes" -gt 0 ]; then
  toolkit=$(dirname "$(command -v nvcc)")/..
  for lane in 0 1 2; do
    nvcc -O3 -std=c++17 -gencode arch=compute_90a,code=sm_90a -I"$toolkit/extras/CUPTI/include" \
      -DLANE=$lane "$here/sweep.cu" -ldl -o "$build/sweep"
    python3 "$here/shapes.py" "$shapes" "$(date +%s)" >"$build/shapes"
    "$build/sweep" "${CUPTI:-libcupti.so}" <"$build/shapes" >>"$times"
  done
fi
c++ -O3 -std=c++17 -march=native -ffast-math "$here/fit.cpp" -o "$build/fit"
"$build/fit" "$here/.." "${STEPS:-60}" <"$times"
