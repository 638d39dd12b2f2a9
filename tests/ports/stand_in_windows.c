// Does for a test what only a Windows program can. It prints its process number once it is at work,
// and goes on until its standard input is closed.
//
//   stand_in share FILE NAME   offers the file as named shared memory, as BOINC's client does
//   stand_in scan              holds each file of its folder for a moment, as a virus scanner does,
//                              and prints its name
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>

static HANDLE open_against_deletion(const char *path, DWORD access) {
    return CreateFileA(path, access, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0,
                       NULL);
}

static void hold(const char *name) {
    HANDLE file = open_against_deletion(name, GENERIC_READ);
    if (file != INVALID_HANDLE_VALUE) {
        printf("%s\n", name);
        fflush(stdout);
        Sleep(40);
        CloseHandle(file);
    }
}

static DWORD scan(void *unused) {
    (void)unused;
    for (;; Sleep(10)) {
        WIN32_FIND_DATAA entry;
        HANDLE search = FindFirstFileA("*.npz*", &entry);
        if (search != INVALID_HANDLE_VALUE) {
            do {
                hold(entry.cFileName);
            } while (FindNextFileA(search, &entry));
            FindClose(search);
        }
    }
    return 0;
}

static HANDLE share(const char *path, const char *name) {
    HANDLE file = open_against_deletion(path, GENERIC_READ | GENERIC_WRITE);
    return file == INVALID_HANDLE_VALUE
               ? NULL
               : CreateFileMappingA(file, NULL, PAGE_READWRITE, 0, 0, name);
}

int main(int argc, char **argv) {
    bool shares = argc == 4 && strcmp(argv[1], "share") == 0;
    if (shares && !share(argv[2], argv[3])) {
        return 1;
    }
    printf("%lu\n", GetCurrentProcessId());
    fflush(stdout);
    if (!shares && !CreateThread(NULL, 0, scan, NULL, 0, NULL)) {
        return 1;
    }
    while (getchar() != EOF) {
    }
    return 0;
}
