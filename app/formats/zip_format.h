// The numbers of the zip format that its reader and its writer share. "Wide" is zip64.
//
// Debian 12's minizip serves for neither: it crashes when an allocation fails and misreads sizes
// from 4 GiB, and the bytes of a result are promised for longer than any version of it lasts.
#pragma once

enum {
    LOCAL_HEADER = 0x04034b50,
    DIRECTORY_ENTRY = 0x02014b50,
    END_RECORD = 0x06054b50,
    WIDE_END_RECORD = 0x06064b50,
    WIDE_END_LOCATOR = 0x07064b50,
    WIDE_NUMBERS = 1, // the tag of an entry's extra field
};
