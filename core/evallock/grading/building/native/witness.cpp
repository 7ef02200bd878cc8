// Linked into every test program, to give evidence of what happened in it.
//
// Before any code under test runs, it takes a one-time token from the grader's socket. It then
// reports, each on a line that starts with that token:
//
//   started                  the sanitizers came up and the program began
//   assert | asan | ubsan | tsan | leak | disarmed      something failed, whatever came after
//   returned STATUS          the test's own main came to its end
//   finished PEAK_KB         destructors and the leak check are done

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" {
__attribute__((weak)) int __lsan_do_recoverable_leak_check();
__attribute__((weak)) int __asan_address_is_poisoned(const volatile void*);
__attribute__((weak)) void __sanitizer_print_stack_trace();
__attribute__((weak)) void __sanitizer_set_report_fd(void*);
int __real_main(int, char**, char**);
int __real_mkstemp(char*);
}

namespace {

char token[33];
int channel = -1;
long first_process;
bool expects_address, expects_leaks, main_has_ended;

// Raw system calls, because the code under test may define functions with libc's names.
bool in_first_process() { return syscall(SYS_getpid) == first_process; }

void report(const char* event, long value = 0) {
    if (!in_first_process()) return;  // A death test's child is meant to fail.
    char line[96];
    syscall(SYS_write, channel, line, snprintf(line, sizeof line, "%s %s %ld\n", token, event, value));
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

// A clean leak check means something only if a real leak would have been found.
bool leak_check_finds_a_leak() {
    for (int count = 0; count < 32; ++count) {
        void* volatile lost = malloc(8);
        lost = nullptr;
        (void)lost;
    }
    __sanitizer_set_report_fd(reinterpret_cast<void*>(long{open("/dev/null", O_WRONLY)}));
    return __lsan_do_recoverable_leak_check() != 0;
}

// The lowest priority number runs first as a constructor, and last as a destructor.
__attribute__((constructor(101))) void begin() {
    const char* socket = getenv("EVALLOCK_SOCKET");
    if (socket == nullptr) return;
    channel = atoi(socket);
    first_process = syscall(SYS_getpid);
    expects_address = getenv("EVALLOCK_ADDRESS") != nullptr;
    expects_leaks = getenv("EVALLOCK_LEAKS") != nullptr;
    unsetenv("EVALLOCK_SOCKET");
    syscall(SYS_fcntl, channel, F_SETFD, FD_CLOEXEC);
    syscall(SYS_read, channel, token, sizeof token - 1);
    report("started");
}

__attribute__((destructor(101))) void finish() {
    if (!main_has_ended || !in_first_process()) return;
    fflush(nullptr);
    if (expects_address && !heap_is_watched()) report("disarmed");
    if (expects_leaks) {
        if (!__lsan_do_recoverable_leak_check) report("disarmed");
        else if (__lsan_do_recoverable_leak_check() != 0) report("leak");
        else if (!leak_check_finds_a_leak()) report("disarmed");
    }
    rusage usage = {};
    syscall(SYS_getrusage, RUSAGE_SELF, &usage);
    report("finished", usage.ru_maxrss);
}

int end_main(int status) {
    main_has_ended = true;
    report("returned", status);
    return status;
}

// Code under test that runs before main could otherwise make GoogleTest skip tests.
void forget_framework_settings() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (strncmp(*entry, "GTEST_", 6) == 0) *entry = const_cast<char*>("EVALLOCK_DROPPED=");
    }
}

}  // namespace

extern "C" {

int __wrap_main(int count, char** arguments, char**) {
    forget_framework_settings();
    return end_main(__real_main(count, arguments, environ));
}

// What `exit` means in a test's own text. The same call from the code under test is no ending.
[[noreturn]] void evallock_exit(int status) { exit(end_main(status)); }

void __assert_fail(const char* condition, const char* file, unsigned line, const char*) noexcept {
    fail_assertion(file, line, condition);
}

void __asan_on_error() { report("asan"); }
void __ubsan_on_report() { report("ubsan"); }
void __tsan_on_report(const void*) { report("tsan"); }

// Landlock cannot give a test a /tmp of its own, and GoogleTest's death tests insist on one.
int __wrap_mkstemp(char* name) {
    if (strncmp(name, "/tmp/", 5) == 0) memcpy(name, ".////", 5);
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
