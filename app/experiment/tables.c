#include "experiment/tables.h"

#include "experiment/advice.h"
#include "experiment/rows.h"

static void print_panel(const Findings *findings, const Row *rows, int count, FILE *stream) {
    bool with_busy = rows->setup.busy_threads > 0;
    fprintf(stream, "%s\n  %-8s %8s %11s %8s %7s %11s %8s %11s%s\n",
            panel_title(findings, rows).text, "sync", "queue-ms", throughput_unit(findings),
            "of best", "spread", "device busy", "CPU use", "switches/s",
            with_busy ? " busy threads" : "");
    for (const Row *row = rows; row < rows + count; row++) {
        fprintf(stream, "  %-8s %8g %11s %7.1f%% %6.1f%% %10.1f%% %7.1f%% %11.0f",
                sync_name(row->sync), 1e3 * row->queue_seconds, number_words(row->throughput).text,
                100 * relative_throughput(findings, row), 100 * row->spread, 100 * row->device_busy,
                100 * row->cores, row->switches);
        if (with_busy) {
            fprintf(stream, " %11.1f%%", 100 * row->busy_thread_speed);
        }
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

void findings_print(const Findings *findings, FILE *stream) {
    for (const Row *row = findings->rows; row < findings->rows + findings->count;) {
        int count = panel_size(findings, row);
        print_panel(findings, row, count, stream);
        row += count;
    }
    for (int device = 0; device < findings->device_count; device++) {
        Recommendation advice = advice_for(findings, device);
        fprintf(stream, "%s%s", device > 0 ? "\n" : "", advice.text);
        if (advice.app_config[0]) {
            fprintf(stream, "As app_config.xml, in the project's folder under BOINC:\n\n%s",
                    advice.app_config);
        }
    }
}
