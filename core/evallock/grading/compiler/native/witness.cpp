// Linked into every test program, to give evidence of what happened in it.
//
// Before any code under test runs, it takes a one-time token from the grader's socket. Where a
// repository's runner starts it, it opens a file of its own in the test's journal instead, and
// that file's name is the token. It then reports, each on a line that starts with the token:
//
//   started PROGRAM PATH     the sanitizers came up, in the program that was linked with this number
//   assert | asan | tsan | leak | disarmed      something failed, whatever came after
//   ubsan LINE KIND FILE     the same, and where
//   exit ADDRESS             the program ended by calling exit from there
//   returned STATUS          the test's own main came to its end
//   threads                  it started a thread
//   finished PEAK_KB         destructors and the leak check are done
//
// A journal also gets the text of ASan's reports, since a script may throw its output away.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef EVALLOCK_WRAPS_EXIT
#define __real_exit exit
#endif

extern "C" {
__attribute__((weak)) int __lsan_do_recoverable_leak_check();
__attribute__((weak)) int __asan_address_is_poisoned(const volatile void*);
__attribute__((weak)) void __asan_set_error_report_callback(void (*)(const char*));
__attribute__((weak)) void __ubsan_get_current_report_data(const char**, const char**, const char**,
                                                           unsigned*, unsigned*, char**);
__attribute__((weak)) void __sanitizer_print_stack_trace();
__attribute__((weak)) void __sanitizer_set_report_fd(void*);
extern __attribute__((weak)) char __libc_single_threaded, evallock_program;
int __real_main(int, char**, char**);
int __real_mkstemp(char*);
__attribute__((noreturn)) void __real_exit(int) noexcept;
}

namespace {

enum { BAITS = 8, BAIT_SIZE = 4093 };

char token[33];
int channel = -1;
long first_process;
bool has_journal, expects_address, expects_leaks, main_has_ended;
// Inverted, so that the leak check does not take them for pointers.
volatile unsigned long baits[BAITS];

// Raw system calls, because the code under test may define functions with libc's names.
bool in_first_process() { return syscall(SYS_getpid) == first_process; }

void report(const char* event, long value = 0, const char* kind = "", const char* path = "") {
    if (!in_first_process()) return;  // A death test's child is meant to fail.
    char line[4400];
    int size = snprintf(line, sizeof line, "\n%s %s %ld %.99s %.4096s\n", token, event, value, kind, path);
    syscall(SYS_write, channel, line, size);
}

void quote(const char* text) {
    if (has_journal && in_first_process()) syscall(SYS_write, channel, text, strlen(text));
}

[[noreturn]] void fail_assertion(const char* file, long line, const char* condition) {
    report("assert");
    dprintf(2, "\n%s:%ld: Assertion `%s` failed\n", file, line, condition);
    if (__sanitizer_print_stack_trace) __sanitizer_print_stack_trace();
    abort();
}

bool heap_is_watched() {
    char* block = static_cast<char*>(malloc(8));
    bool watched = __asan_address_is_poisoned && __asan_address_is_poisoned(block + 8);
    free(block);
    return watched;
}

// A clean leak check means something only if a real leak would have been found, so there is bait.
void check_leaks() {
    for (auto& bait : baits) bait = ~reinterpret_cast<unsigned long>(malloc(BAIT_SIZE));
    long file = syscall(SYS_memfd_create, "leaks", 0);
    // With g++ this may reach UBSan's copy of the function, so the stream itself is moved.
    __sanitizer_set_report_fd(reinterpret_cast<void*>(2L));
    long errors = syscall(SYS_fcntl, 2, F_DUPFD_CLOEXEC, 3);
    syscall(SYS_dup3, file, 2, 0);
    __lsan_do_recoverable_leak_check();
    syscall(SYS_dup3, errors, 2, 0);
    for (auto& bait : baits) free(reinterpret_cast<void*>(~bait));
    syscall(SYS_write, file, "", 1);
    void* text = mmap(nullptr, lseek(file, 0, SEEK_CUR), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    bool took_bait = false, has_leaked = false;
    for (char* block = text == MAP_FAILED ? nullptr : static_cast<char*>(text); block != nullptr;) {
        char* end = strstr(block, "\n\n");
        if (end != nullptr) *end = 0;
        unsigned long bytes, objects;
        if (sscanf(block, "%*s leak of %lu byte(s) in %lu", &bytes, &objects) == 2) {
            if (!took_bait && bytes == objects * BAIT_SIZE && strstr(block, "Direct") == block) {
                took_bait = true;
            } else {
                int output = has_journal ? channel : 2;
                if (!has_leaked) dprintf(output, "\nERROR: LeakSanitizer: detected memory leaks\n\n");
                dprintf(output, "%s\n\n", block);
                has_leaked = true;
            }
        }
        block = end == nullptr ? nullptr : end + 2;
    }
    if (has_leaked || !took_bait) report(has_leaked ? "leak" : "disarmed");
}

// Starting again from here reaches each program of a script, and none of the system's.
void enter_valgrind(char* program, char** arguments) {
    char *valgrind = getenv("EVALLOCK_VALGRIND"), *preloaded = getenv("LD_PRELOAD");
    if (valgrind == nullptr || (preloaded != nullptr && strstr(preloaded, "vgpreload"))) return;
    char* command[4096] = {valgrind, program};
    for (int n = 1; n < 4094 && arguments[n] != nullptr; ++n) command[n + 1] = arguments[n];
    execv(valgrind, command);
    _exit(125);
}

void open_journal(const char* journal) {
    unsigned long long chance = 0;
    syscall(SYS_getrandom, &chance, sizeof chance, 0);
    snprintf(token, sizeof token, "%llx", chance);
    char path[4200];
    snprintf(path, sizeof path, "%s.%s", journal, token);
    long file = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    // A test may count on the lowest descriptors, or close them.
    channel = syscall(SYS_fcntl, file, F_DUPFD_CLOEXEC, 200);
    if (channel < 0) channel = file;
    else syscall(SYS_close, file);
    has_journal = true;
    if (__asan_set_error_report_callback) __asan_set_error_report_callback(quote);
}

// The lowest priority number runs first as a constructor, and last as a destructor.
__attribute__((constructor(101))) void begin(int, char** arguments) {
    const char *socket = getenv("EVALLOCK_SOCKET"), *journal = getenv("EVALLOCK_JOURNAL");
    if (socket == nullptr && journal == nullptr) return;
    char program[4096] = {};
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    enter_valgrind(program, arguments);
    first_process = syscall(SYS_getpid);
    expects_address = getenv("EVALLOCK_ADDRESS") != nullptr;
    expects_leaks = getenv("EVALLOCK_LEAKS") != nullptr;
    if (socket != nullptr) {
        channel = atoi(socket);
        unsetenv("EVALLOCK_SOCKET");
        syscall(SYS_fcntl, channel, F_SETFD, FD_CLOEXEC);
        syscall(SYS_read, channel, token, sizeof token - 1);
    } else {
        open_journal(journal);
    }
    report("started", reinterpret_cast<long>(&evallock_program), "-", program);
}

__attribute__((destructor(101))) void finish() {
    if (!main_has_ended || !in_first_process()) return;
    fflush(nullptr);
    if (&__libc_single_threaded == nullptr || !__libc_single_threaded) report("threads");
    if (expects_address && !heap_is_watched()) report("disarmed");
    if (expects_leaks) __lsan_do_recoverable_leak_check ? check_leaks() : report("disarmed");
    rusage usage = {};
    syscall(SYS_getrusage, RUSAGE_SELF, &usage);
    report("finished", usage.ru_maxrss);
}

int end_main(int status) {
    main_has_ended = true;
    report("returned", status);
    return status;
}

// What main left on the stack would hide a leak in one build, and not in the next.
__attribute__((noinline)) void wipe_stack() {
    char used[1 << 16];
    explicit_bzero(used, sizeof used);
}

// Code under test that runs before main could otherwise make GoogleTest skip tests.
void forget_framework_settings() {
    for (char** entry = environ; *entry != nullptr && !has_journal; ++entry) {
        if (strncmp(*entry, "GTEST_", 6) == 0) *entry = const_cast<char*>("EVALLOCK_DROPPED=");
    }
}

}  // namespace

extern "C" {

int __wrap_main(int count, char** arguments, char**) {
    forget_framework_settings();
    int status = end_main(__real_main(count, arguments, environ));
    if (has_journal) wipe_stack();
    return status;
}

// What `exit` means in a piped test's own text. The same call from the code under test is no ending.
[[noreturn]] void evallock_exit(int status) { __real_exit(end_main(status)); }

// A repository's tests are compiled as they are, so the grader looks up who made the call.
[[noreturn]] void __wrap_exit(int status) {
    if (!main_has_ended) {
        report("exit", reinterpret_cast<long>(__builtin_return_address(0)) - 1);
        end_main(status);
        if (has_journal) wipe_stack();
    }
    __real_exit(status);
}

__attribute__((weak)) void __assert_fail(const char* condition, const char* file, unsigned line,
                                         const char*) noexcept {
    fail_assertion(file, line, condition);
}

void __asan_on_error() { report("asan"); }
void __tsan_on_report(const void*) { report("tsan"); }

void __ubsan_on_report() {
    const char *kind = "unknown", *message, *file = "";
    unsigned line = 0, column;
    char* address;
    if (__ubsan_get_current_report_data) {
        __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    }
    report("ubsan", line, kind, file);
}

// Landlock cannot give a test a /tmp of its own, and GoogleTest's death tests insist on one.
int __wrap_mkstemp(char* name) {
    if (strncmp(name, "/tmp/", 5) == 0 && getenv("EVALLOCK_NO_TMP")) memcpy(name, ".////", 5);
    return __real_mkstemp(name);
}

// Before Linux 6.2, Landlock cannot confine the call that takes a path, so the sandbox refuses it.
__attribute__((weak)) int truncate(const char* path, off_t size) noexcept {
    long file = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return -1;
    int result = syscall(SYS_ftruncate, file, size);
    syscall(SYS_close, file);
    return result;
}

FILE* __wrap_tmpfile() {
    char name[] = "tmpfile.XXXXXX";
    int file = __real_mkstemp(name);
    return file >= 0 && unlink(name) == 0 ? fdopen(file, "w+") : nullptr;
}
}

namespace std {
// libstdc++ calls this for an index out of range. Its headers declare it with the GNU attribute,
// after which clang refuses the standard one.
__attribute__((noreturn)) void __glibcxx_assert_fail(const char* file, int line, const char*,
                                                     const char* condition) noexcept {
    fail_assertion(file, line, condition);
}
}  // namespace std
