// The main loop of a product on any GPU: the next stage passes through registers into one half of
// local memory while the other half is in use. Included after gpu/gemm_registers.h, in the same
// way.
typedef struct Relay {
    T loose[LOOSE_ROWS][TILE_DEPTH / 8];
    Vector left[TILE_DEPTH / LEFT_APART], right[TILE_DEPTH / RIGHT_APART];
} Relay;

FUNCTION Vector load_vector(GLOBAL const T *from, bool is_padding) {
    const T zeros[VECTOR] = {0};
    return is_padding ? vector_of(zeros) : *(GLOBAL const Vector *)from;
}

FUNCTION void relay_load(Relay *relay, Feed *feed, const ProductArguments *product, bool first) {
    if (LEFT_LAYOUT == LAYOUT_ANY) {
        EACH(i, LOOSE_ROWS) {
            EACH(j, TILE_DEPTH / 8) {
                bool is_padding = first && feed->left_term + j * 8 < 0;
                relay->loose[i][j] =
                    is_padding ? 0 : feed->left[i][j * 8 * product->left.depth_stride];
            }
        }
    } else {
        EACH(j, TILE_DEPTH / LEFT_APART) {
            relay->left[j] =
                load_vector(feed->left[0] + j * LEFT_APART * product->left.depth_stride,
                            first && feed->left_term + j * LEFT_APART < 0);
        }
    }
    EACH(j, TILE_DEPTH / RIGHT_APART) {
        relay->right[j] = load_vector(feed->right + j * RIGHT_APART * product->right.depth_stride,
                                      first && feed->right_term + j * RIGHT_APART < 0);
    }
    feed_advance(feed, product);
}

FUNCTION void relay_store(const Relay *relay, const Feed *feed, LOCAL T *stage) {
    if (LEFT_LAYOUT == LAYOUT_ANY) {
        EACH(i, LOOSE_ROWS) {
            EACH(j, TILE_DEPTH / 8) {
                (stage + feed->left_slot)[j * 8 * LEFT_PITCH + i * LOOSE_APART] =
                    relay->loose[i][j];
            }
        }
    } else {
        EACH(j, TILE_DEPTH / LEFT_APART) {
            ((LOCAL Vector *)(stage + feed->left_slot))[j * THREADS] = relay->left[j];
        }
    }
    EACH(j, TILE_DEPTH / RIGHT_APART) {
        ((LOCAL Vector *)(stage + feed->right_slot))[j * THREADS] = relay->right[j];
    }
}

FUNCTION void multiply_by_relay(Buffers buffers, const ProductArguments *product, LOCAL T *stages) {
    const Tile tile = tile_of_group(product, TILE_ROWS, TILE_COLS, BAND_HEIGHT);
    const u32 stage_count = (tile.depth + TILE_DEPTH - 1) / TILE_DEPTH;
    Patch patch;
    Feed feed;
    Relay relay;
    patch_start(&patch);
    feed_start(&feed, buffers, product, tile);
    relay_load(&relay, &feed, product, true);
    relay_store(&relay, &feed, stages);
    group_barrier();
    LOCAL T *stage = stages;
    if (LOADS_IN_MID_LOOP && stage_count > 1) {
        relay_load(&relay, &feed, product, false);
    }
    patch_read(&patch, stage, 0);
    NO_UNROLL
    for (u32 next = 1; next <= stage_count; next++) {
        // A branch in mid-loop makes AMD's compiler put all the FMAs after it, which spills their
        // operands, and it crashes Intel's of 2022.
        if (!LOADS_IN_MID_LOOP && next < stage_count) {
            relay_load(&relay, &feed, product, false);
        }
        EACH(term, TILE_DEPTH - 1) {
            patch_read(&patch, stage, term + 1);
            patch_multiply(&patch, term);
        }

        // The last term's FMAs hide the wait for the next stage's first.
        stage = stages + next % 2 * STAGE_SIZE;
        relay_store(&relay, &feed, stage);
        group_barrier();

        // At the top of the loop, NVIDIA's compiler would move these loads down to their use.
        if (LOADS_IN_MID_LOOP && next + 1 < stage_count) {
            relay_load(&relay, &feed, product, false);
        }
        patch_read(&patch, stage, 0);
        patch_multiply(&patch, TILE_DEPTH - 1);
    }
    patch_store(&patch, buffers, product, tile);
}
