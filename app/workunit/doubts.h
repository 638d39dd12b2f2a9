// Notices about forms that the language defines, but that seldom do what their writer meant.
#pragma once
#include "workunit/contents.h"

// For a checked workunit. Names only the first place of each kind.
void note_doubts(const Workunit *workunit);
