// The witness of an ordinary case, with what a repository's tests need on top of it:
//
//   exit ADDRESS     the program ended by calling exit from there, so the grader can see who did
//   program PATH     which program this is, where a script starts several
//
// A script's children may not inherit the grader's socket, so they append to a journal. Each
// takes a token of its own.

#include "../../building/native/witness.cpp"

namespace {

__attribute__((constructor(102))) void begin_journal() {
    const char* journal = getenv("EVALLOCK_JOURNAL");
    if (journal == nullptr || channel >= 0) return;
    channel = syscall(SYS_openat, AT_FDCWD, journal, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    first_process = syscall(SYS_getpid);
    expects_address = getenv("EVALLOCK_ADDRESS") != nullptr;
    expects_leaks = getenv("EVALLOCK_LEAKS") != nullptr;
    unsigned long long chance = 0;
    syscall(SYS_getrandom, &chance, sizeof chance, 0);
    snprintf(token, sizeof token, "%llx", chance);
    char line[4200] = {};
    int length = snprintf(line, sizeof line, "%s program ", token);
    length += syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", line + length, 4096);
    line[length++] = '\n';
    syscall(SYS_write, channel, line, length);
    report("started");
}

}  // namespace

extern "C" {

[[noreturn]] void __real_exit(int);

[[noreturn]] void __wrap_exit(int status) {
    if (!main_has_ended) {
        report("exit", reinterpret_cast<long>(__builtin_return_address(0)) - 1);
        end_main(status);
    }
    __real_exit(status);
}
}
