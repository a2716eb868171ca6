// More macros that tune these lanes, beside those of options.cuh. Each narrows the plans among
// which the cost model chooses, and PRINT_PLAN=1 prints its choice in these names.
#pragma once

// An index into `Kernel` (plan.cuh) compiles and uses that kernel alone; -1 lets the model choose.
#ifndef KERNEL
#define KERNEL -1
#endif

// The tile, in multiples of 8; 0 lets the model choose. In the elastic kernel a first side of 64 or
// 128 allows a second up to 256. Any other up to 128 allows 128, and 256 allows 72 to 128.
#ifndef TILE_M
#define TILE_M 0
#endif

#ifndef TILE_N
#define TILE_N 0
#endif

// 1 makes that first side N, which suits few rows; 0 makes it M; -1 lets the model choose.
#ifndef SWAPPED
#define SWAPPED -1
#endif

// A cluster's blocks along M and along N: 1, 2, 4 or 8; 0 lets the model choose.
#ifndef CLUSTER_M
#define CLUSTER_M 0
#endif

#ifndef CLUSTER_N
#define CLUSTER_N 0
#endif

// The most stages in the elastic kernel's ring, from 2. More would only be more barriers to set up.
#ifndef ELASTIC_STAGES
#define ELASTIC_STAGES 16
#endif

static_assert(TILE_M >= 0 && TILE_M % 8 == 0 && TILE_N >= 0 && TILE_N % 8 == 0,
              "TILE_M and TILE_N must be multiples of 8");
static_assert(ELASTIC_STAGES >= 2, "a consumer holds one stage while it waits for the next");
