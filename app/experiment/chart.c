// Points crowd at no CPU and at a whole core. So rows that fall together share one label, and the
// two kinds of mark, a dot and a ring, both show when they lie on each other.
#include "experiment/chart.h"

#include "base/numbers.h"
#include "experiment/findings.h"

#include <math.h>
#include <string.h>

// Placing labels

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

// Drawing

enum { PANEL_WIDTH = 440, PANEL_HEIGHT = 260, HEAD_HEIGHT = 70, LINE_HEIGHT = 18, COLUMNS = 2 };
enum { SAME_SPOT = 7 };

// Within a panel: from 0 to the ends of the axes, and where labels may go.
static const Box AXES = {66, 56, 346, 158};
static const Box LABEL_AREA = {70, 26, 364, 186};

// Rows with the same queue that lie on one spot.
typedef struct Cluster {
    const Row *first;
    int count;
    double throughput, cores; // summed
    Words modes, figures;
} Cluster;

typedef struct Panel {
    const Findings *findings;
    const Row *rows;
    int count;
    double most_cores; // at the end of the x axis
    Cluster clusters[MAX_PANEL];
    Label labels[MAX_PANEL];
    int cluster_count;
} Panel;

static void print_escaped(const char *text, FILE *stream) {
    for (const char *at = text; *at; at++) {
        fprintf(stream, strchr("<>&", *at) ? "&#%d;" : "%c", *at);
    }
}

// Blue and orange, which colour-blind readers tell apart.
static const char *colour(const Row *row) {
    return row->queue_seconds > 0 ? "#0b63b6" : "#c2510a";
}

static void draw_mark(const Row *row, double x, double y, FILE *stream) {
    bool queued = row->queue_seconds > 0;
    fprintf(stream,
            "<circle cx='%.1f' cy='%.1f' r='%g' fill='%s' stroke='%s' stroke-width='1.8'/>\n", x, y,
            queued ? 3.2 : 6.5, queued ? colour(row) : "none", colour(row));
}

static double x_of(const Panel *panel, double cores) {
    return AXES.x + AXES.width * cores / panel->most_cores;
}

static double y_of(double relative) {
    return AXES.y + AXES.height * (1 - relative);
}

static void draw_axes(const Panel *panel, FILE *stream) {
    enum { TICKS = 4 };
    for (int tick = 0; tick <= TICKS; tick++) {
        double share = (double)tick / TICKS;
        double x = x_of(panel, share * panel->most_cores);
        double y = y_of(share);
        fprintf(stream, "<path d='M%g %gh%gM%g %gv%g' stroke='%s'/>\n", AXES.x, y, AXES.width, x,
                AXES.y, AXES.height, tick == 0 ? "#999" : "#ebebeb");
        fprintf(stream, "<text x='%g' y='%g' text-anchor='end' fill='#555'>%g%%</text>\n",
                AXES.x - 10, y + 4, 100 * share);
        fprintf(stream, "<text x='%g' y='%g' text-anchor='middle' fill='#555'>%g%%</text>\n", x,
                y_of(0) + 16, 100 * share * panel->most_cores);
    }
    fprintf(stream,
            "<text x='%g' y='%g' text-anchor='middle' fill='#555'>CPU use, of one core</text>\n"
            "<text transform='translate(16 %g) rotate(-90)' text-anchor='middle' fill='#555'>"
            "throughput, of the best</text>\n",
            AXES.x + AXES.width / 2, y_of(0) + 32, y_of(0.5));
}

static void add_to_cluster(Panel *panel, const Row *row, double x, double y) {
    int at = 0;
    while (at < panel->cluster_count &&
           (panel->clusters[at].first->queue_seconds != row->queue_seconds ||
            label_distance(&panel->labels[at], x, y) > SAME_SPOT)) {
        at++;
    }
    Cluster *cluster = &panel->clusters[at];
    if (at == panel->cluster_count) {
        panel->cluster_count++;
        panel->labels[at] = (Label){.x = x, .y = y};
        cluster->first = row;
    }
    words_add(&cluster->modes, "%s%s", cluster->count > 0 ? ", " : "", sync_name(row->sync));
    cluster->count++;
    cluster->throughput += row->throughput;
    cluster->cores += row->cores;
}

// All queued rows have one kind of mark, so their labels must tell the depths apart.
static bool has_several_depths(const Findings *findings) {
    int depths = 0;
    for (int at = 0; at < panel_size(findings, findings->rows); at++) {
        const Row *row = &findings->rows[at];
        depths += row->sync == findings->rows->sync && row->queue_seconds > 0;
    }
    return depths > 1;
}

static void word_label(const Findings *findings, Cluster *cluster, Label *label) {
    if (cluster->first->queue_seconds > 0 && has_several_depths(findings)) {
        words_add(&cluster->modes, " (%g ms)", 1e3 * cluster->first->queue_seconds);
    }
    double percent = 100 * cluster->cores / cluster->count;
    words_add(&cluster->figures, "%s%s, %.*f%% CPU",
              number_words(cluster->throughput / cluster->count).text,
              has_own_workunit(findings) ? "/h" : "/s", percent < 10, percent);
    label->box.width = fmax(6.6 * (double)strlen(cluster->modes.text),
                            6.3 * (double)strlen(cluster->figures.text));
    label->box.height = 26;
}

// The text keeps to the side of its box that faces the point, as fonts differ in width.
static void draw_label(const Cluster *cluster, const Label *label, FILE *stream) {
    const Box *box = &label->box;
    bool leftwards = label->x > box->x + box->width / 2;
    double x = 0;
    double y = 0;
    label_end(label, &x, &y);
    double distance = label_distance(label, x, y);
    if (distance > 16) {
        fprintf(stream, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='0.7'/>\n",
                label->x + (x - label->x) * 7 / distance, label->y + (y - label->y) * 7 / distance,
                x, y, colour(cluster->first));
    }
    x = leftwards ? box->x + box->width : box->x;
    for (int halo = 1; halo >= 0; halo--) { // a white copy first, to keep grid lines off the text
        fprintf(stream,
                "<g text-anchor='%s' fill='%s'%s><text x='%.1f' y='%.1f' font-weight='bold'>%s"
                "</text><text x='%.1f' y='%.1f'>%s</text></g>\n",
                leftwards ? "end" : "start", colour(cluster->first),
                halo ? " stroke='white' stroke-width='4' aria-hidden='true'" : "", x, box->y + 10,
                cluster->modes.text, x, box->y + 23, cluster->figures.text);
    }
}

static void draw_panel(Panel *panel, FILE *stream) {
    const Findings *findings = panel->findings;
    fprintf(stream, "<text x='10' y='16' font-size='13' font-weight='bold'>%s</text>\n",
            panel_title(findings, panel->rows).text);
    draw_axes(panel, stream);
    for (const Row *row = panel->rows; row < panel->rows + panel->count; row++) {
        add_to_cluster(panel, row, x_of(panel, row->cores),
                       y_of(relative_throughput(findings, row)));
    }
    for (int at = 0; at < panel->cluster_count; at++) {
        word_label(findings, &panel->clusters[at], &panel->labels[at]);
    }
    labels_place(panel->labels, panel->cluster_count, &LABEL_AREA);
    for (int at = 0; at < panel->cluster_count; at++) {
        draw_label(&panel->clusters[at], &panel->labels[at], stream);
    }
    for (const Row *row = panel->rows; row < panel->rows + panel->count; row++) {
        draw_mark(row, x_of(panel, row->cores), y_of(relative_throughput(findings, row)), stream);
    }
}

// Whole cores; a spinning thread and the driver's own may come to a little over one.
static double most_cores(const Findings *findings) {
    double most = 1;
    for (size_t at = 0; at < findings->count; at++) {
        most = fmax(most, ceil(findings->rows[at].cores / 1.05));
    }
    return most;
}

static void draw_legend(const Findings *findings, double y, FILE *stream) {
    double x = 17;
    int count = panel_size(findings, findings->rows);
    for (const Row *row = findings->rows; row < findings->rows + count; row++) {
        if (row->sync == findings->rows->sync) {
            Words words = queue_words(row->queue_seconds);
            draw_mark(row, x, y - 4, stream);
            fprintf(stream, "<text x='%g' y='%g' font-size='12' fill='%s'>%s</text>\n", x + 12, y,
                    colour(row), words.text);
            x += 36 + 6.5 * (double)strlen(words.text);
        }
    }
}

static void draw_head(const Findings *findings, FILE *stream) {
    fputs("<text x='10' y='24' font-size='15' font-weight='bold'>"
          "Throughput against CPU use: top left is best</text>\n",
          stream);
    double y = 24 + LINE_HEIGHT;
    for (int device = 0; device < findings->device_count; device++, y += LINE_HEIGHT) {
        fprintf(stream, "<text x='10' y='%g' font-size='12' fill='#555'>", y);
        print_escaped(findings->devices[device].name.text, stream);
        fprintf(stream, " (%s), ", findings->devices[device].backend);
        print_escaped(has_own_workunit(findings) ? findings->workunit.text : "built-in workload",
                      stream);
        fprintf(stream, ", in %s</text>\n", throughput_unit(findings));
    }
    draw_legend(findings, y + 2, stream);
}

bool findings_chart(const Findings *findings, FILE *stream, Error *error) {
    int size = panel_size(findings, findings->rows);
    int panels = (int)findings->count / size;
    int top = HEAD_HEIGHT + LINE_HEIGHT * (findings->device_count - 1) + 8;
    int width = PANEL_WIDTH * COLUMNS;
    int height = top + PANEL_HEIGHT * (int)divide_up(panels, COLUMNS);
    fprintf(stream,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='Helvetica, Arial, sans-serif' font-size='11' fill='#222'>\n"
            "<title>Throughput against CPU use for each way of waiting</title>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            width, height, width, height);
    draw_head(findings, stream);
    for (int at = 0; at < panels; at++) {
        Panel panel = {.findings = findings,
                       .rows = findings->rows + at * size,
                       .count = size,
                       .most_cores = most_cores(findings)};
        fprintf(stream, "<g transform='translate(%d %d)'>\n", at % COLUMNS * PANEL_WIDTH,
                top + at / COLUMNS * PANEL_HEIGHT);
        draw_panel(&panel, stream);
        fputs("</g>\n", stream);
    }
    return fputs("</svg>\n", stream) != EOF ||
           fail_errno(error, CAUSE_SYSTEM, "write", "the chart");
}
