#include "experiment/labels.h"

#include <math.h>
#include <stdbool.h>

enum { STEP = 4, POINT_ROOM = 11, LABEL_ROOM = 3, PASSES = 3 };

// In pixels of distance that are worth going to avoid them.
enum { COVERING_COST = 1000, CROSSING_COST = 100 };

void label_end(const Label *label, double *x, double *y) {
    *x = fmin(fmax(label->x, label->box.x), label->box.x + label->box.width);
    *y = fmin(fmax(label->y, label->box.y), label->box.y + label->box.height);
}

// Not hypot, whose symbol would ask volunteers for a newer glibc than anything else does.
double label_distance(const Label *label, double x, double y) {
    return sqrt((x - label->x) * (x - label->x) + (y - label->y) * (y - label->y));
}

static bool within(const Box *a, const Box *b, double room) {
    return a->x < b->x + b->width + room && b->x < a->x + a->width + room &&
           a->y < b->y + b->height + room && b->y < a->y + a->height + room;
}

static bool line_crosses(const Label *label, const Box *box) {
    enum { SAMPLES = 12 };
    double x = 0;
    double y = 0;
    label_end(label, &x, &y);
    for (int sample = 0; sample < SAMPLES; sample++) {
        double share = (double)sample / SAMPLES;
        Box spot = {x + share * (label->x - x), y + share * (label->y - y), 0, 0};
        if (within(&spot, box, LABEL_ROOM)) {
            return true;
        }
    }
    return false;
}

// Only the first `placed` labels have a box as yet.
static double cost_of(const Label *label, const Label *labels, int count, int placed) {
    double x = 0;
    double y = 0;
    label_end(label, &x, &y);
    const Box *box = &label->box;
    double cost = label_distance(label, x, y) +
                  0.3 * fabs(box->y + box->height / 2 - label->y); // beside reads best
    for (int at = 0; at < count; at++) {
        const Label *other = &labels[at];
        cost += COVERING_COST * within(box, &(Box){other->x, other->y, 0, 0}, POINT_ROOM);
        if (other != label && at < placed) {
            cost += COVERING_COST * within(box, &other->box, LABEL_ROOM) +
                    CROSSING_COST * (line_crosses(label, &other->box) + line_crosses(other, box));
        }
    }
    return cost;
}

static void place(Label *label, const Label *labels, int count, int placed, const Box *area) {
    Box *box = &label->box;
    Box best = {area->x, area->y, box->width, box->height};
    double least = INFINITY;
    for (int down = 0; down + box->height <= area->height; down += STEP) {
        for (int across = 0; across + box->width <= area->width; across += STEP) {
            box->x = area->x + across;
            box->y = area->y + down;
            double cost = cost_of(label, labels, count, placed);
            if (cost < least) {
                least = cost;
                best = *box;
            }
        }
    }
    *box = best;
}

void labels_place(Label *labels, int count, const Box *area) {
    for (int pass = 0; pass < PASSES; pass++) {
        for (int at = 0; at < count; at++) {
            place(&labels[at], labels, count, pass == 0 ? at : count, area);
        }
    }
}
