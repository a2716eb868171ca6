// The macros that tune these lanes. Define them on the command line. plan_options.cuh has more.
#pragma once

// An index into `Tilings` (fixed.cuh) compiles and uses that tiling alone; -1 lets the model
// choose.
#ifndef TILING
#define TILING -1
#endif

// The parts into which a tile's K is divided; 0 lets the model choose. None gets less than a stage.
#ifndef SPLITS
#define SPLITS 0
#endif

// How those parts are summed, as an index into `Sum` (plan.cuh); -1 lets the model choose.
#ifndef SUM
#define SUM -1
#endif

// 1 prints the plan to stderr for each new shape.
#ifndef PRINT_PLAN
#define PRINT_PLAN 0
#endif

// The most stages in a fixed tile's ring, from 2; it takes fewer if they do not fit. Small tiles
// use up a stage quickly, so they need many to cover the latency of device memory.
#ifndef STAGES
#define STAGES 8
#endif

// Height of a band in the tile order, in pairs of tiles. Eight makes a wave of 128x256 a square.
#ifndef RASTER_GROUP
#define RASTER_GROUP 8
#endif

// For 16-bit tiles of 256 columns: 1 stores a tile during the next tile's multiplies; 0 stores it
// first, with the tensor cores idle.
#ifndef OVERLAP_STORES
#define OVERLAP_STORES 1
#endif

// For FP8 tiles of 256 columns, which have no registers to spare for a finished tile: 1 gives it
// shared memory, at the price of the fourth stage; 0 stores it in halves, and waits in between.
#ifndef FP8_STAGE_WHOLE_TILE
#define FP8_STAGE_WHOLE_TILE 1
#endif

// For FP8: 1 makes the two consumers start their multiplies in strict turns; 0 leaves it to the
// queue at the tensor cores to stagger them.
#ifndef FP8_TAKE_TURNS
#define FP8_TAKE_TURNS 0
#endif
