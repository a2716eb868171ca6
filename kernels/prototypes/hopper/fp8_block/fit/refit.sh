#!/bin/sh
# Refits the cost model for the attached Hopper card: ../cost_constants.cuh.
#
#     refit.sh TIMES [SHAPES]
#
# Times SHAPES random shapes (500 by default), adds them to the file TIMES, and fits the constants
# to that whole file. With 0 shapes it needs no GPU:
#
#     refit.sh benches/data/gemm-fp8-block-plans.txt 0
#
# Times from several cards can share a file, since each plan's line has its card's memory rate.
# It needs what ../../wgmma/fit/refit.sh needs, and shares that one's shapes, stopwatch and fit.
set -eu
times=${1:?usage: refit.sh TIMES [SHAPES]}
shapes=${2:-500}
here=$(dirname "$0")
. "$here/../../wgmma/fit/steps.sh"

if [ "$shapes" -gt 0 ]; then
  time_plans
fi
fit_model
