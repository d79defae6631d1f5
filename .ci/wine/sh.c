/* The one thing that git needs a shell for, to reach a repository on this machine:
   sh -c "git-upload-pack '/C:/repo'" runs git upload-pack "C:/repo". */
#include <wchar.h>
#include <windows.h>

int wmain(int count, wchar_t **arguments) {
    if (count < 3 || wcsncmp(arguments[2], L"git", 3)) return 127;
    wchar_t *line = arguments[2], *path = wcsstr(line, L"'/");
    line[3] = L' ';
    if (path && path[2] && path[3] == L':') wmemmove(path + 1, path + 2, wcslen(path + 2) + 1);
    for (wchar_t *at = line; *at; at++)
        if (*at == L'\'') *at = L'"';

    STARTUPINFOW start = {
        .cb = sizeof start,
        .dwFlags = STARTF_USESTDHANDLES,
        .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
        .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
        .hStdError = GetStdHandle(STD_ERROR_HANDLE),
    };
    PROCESS_INFORMATION git;
    if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, DETACHED_PROCESS, NULL, NULL, &start, &git)) return 127;
    CloseHandle(start.hStdInput);
    CloseHandle(start.hStdOutput);
    WaitForSingleObject(git.hProcess, INFINITE);
    DWORD status;
    GetExitCodeProcess(git.hProcess, &status);
    return status;
}
