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
. "$here/steps.sh"

if [ "$shapes" -gt 0 ]; then
  for lane in 0 1 2; do
    time_plans -DLANE=$lane
  done
fi
fit_model
