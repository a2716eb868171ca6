# The two steps of a refit.sh, which sets `times`, `shapes` and `here`, its own folder.
# shellcheck shell=sh disable=SC2154
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

# Adds random shapes to the times. The arguments go to nvcc.
time_plans() {
  toolkit=$(dirname "$(command -v nvcc)")/..
  nvcc -O3 -std=c++17 -gencode arch=compute_90a,code=sm_90a -I"$toolkit/extras/CUPTI/include" \
    "$@" "$here/sweep.cu" -ldl -o "$build/sweep"
  python3 "$here/../../wgmma/fit/shapes.py" "$shapes" "$(date +%s)" >"$build/shapes"
  "$build/sweep" "${CUPTI:-libcupti.so}" <"$build/shapes" >>"$times"
}

fit_model() {
  c++ -O3 -std=c++17 -march=native -ffast-math "$here/fit.cpp" -o "$build/fit"
  "$build/fit" "$here/.." ${STEPS:+"$STEPS"} <"$times"
}
