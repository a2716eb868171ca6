// The macros that tune the attention lanes. Define them on the command line.
#pragma once

// The keys in a block, with two consumers and with three: 64, 96 or 128. Three have fewer registers
// each, and the scores of 128 keys do not fit in them.
#ifndef KEYS_FOR_TWO
#define KEYS_FOR_TWO 128
#endif
#ifndef KEYS_FOR_THREE
#define KEYS_FOR_THREE 96
#endif

// The consumer warpgroups for heads of 64: 2 or 3; 0 chooses by the shape. Heads of 128 leave
// registers for only two.
#ifndef CONSUMERS
#define CONSUMERS 0
#endif

// The blocks that share each load of K and V by multicast: 1 or 2; 0 chooses by the shape.
#ifndef CLUSTER
#define CLUSTER 0
#endif

// The most stages in the ring, from 2. Fewer are taken if they do not fit.
#ifndef RING_STAGES
#define RING_STAGES 4
#endif

// 1 makes the consumers use the tensor cores in strict turns; 0 lets them drift.
#ifndef TAKE_TURNS
#define TAKE_TURNS 1
#endif

// How many multiplies before the end of its turn a consumer wakes the next, which takes a moment.
#ifndef TURN_LEAD
#define TURN_LEAD 2
#endif
