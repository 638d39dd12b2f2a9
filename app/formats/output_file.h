// The one way in which a command writes a file for the user, so that none destroys one by mistake:
//
//   nothing, an empty file, or this job's result for the same trials    is replaced
//   another Lockstep result, where a result is to go                    is kept under a new name
//   anything else                                                       is refused before any work
//
// A command finds the file, calls `destination_protect` for each file that it reads, and claims
// the file. It then does its work, writes, and releases the file.
#pragma once
#include "base/destination.h"
#include "formats/archive_reader.h"

#include <stdio.h>

typedef enum Overwrite {
    OVERWRITE_SAFELY,
    OVERWRITE_FORCED, // --force: whatever the path holds is replaced

    // A BOINC client gave the name, so the files beside it are ours as well. But the client removes
    // only files that it knows, and reads none before the task has ended. So output_claim keeps no
    // lock file, and output_write_archive writes in place.
    OVERWRITE_ALL,
} Overwrite;

// Starts as {0}.
typedef struct OutputFile {
    Destination destination;
    Overwrite overwrite;
    const Archive *outline; // of the result that is to go there; NULL for any other kind of file
} OutputFile;

// Touches nothing.
bool output_find(OutputFile *file, const char *path, Overwrite overwrite, Error *error);

// Takes the lock, and refuses a path that holds what may be neither replaced nor renamed.
bool output_claim(OutputFile *file, Error *error);

// The two halves of output_claim. Another program's file under the lock's name is moved aside.
bool output_lock(OutputFile *file, Error *error);
bool output_check(const OutputFile *file, Error *error);

// Gives the path what was written to `destination.aside`. A replaced file keeps its mode.
bool output_commit(OutputFile *file, Error *error);

// Both write aside and commit. `print` need not look for errors of the stream.
typedef bool FilePrinter(const void *subject, FILE *stream, Error *error);
bool output_print(OutputFile *file, FilePrinter *print, const void *subject, Error *error);
bool output_write_archive(OutputFile *file, const Archive *archive, Error *error);

void output_release(OutputFile *file);

// What a path holds.
typedef enum OccupantKind {
    HOLDS_NOTHING, // no file, or an empty one
    HOLDS_RESULT,
    HOLDS_CHECKPOINT,
    HOLDS_DAMAGED, // begins as a result or checkpoint does, but cannot be opened
    HOLDS_FOREIGN,
} OccupantKind;

// The outline is that of a result or checkpoint, and else NULL. The caller closes the reader.
typedef struct Occupant {
    OccupantKind holding;
    ArchiveReader *reader;
    const Archive *outline;
} Occupant;

// Fails only for a fault of this machine.
bool occupant_of(const char *path, Occupant *occupant, Error *error);

// Whether a file is absent, empty, or begins as only Lockstep's results and checkpoints do.
bool looks_like_ours(const char *path);

// Renames a file that is in the way and may be someone else's, and tells the user.
bool move_aside(const char *path, Error *error);
