// What every program has after its dialect's prelude.

#define ITEM (GROUP_ID * GROUP + LANE)
