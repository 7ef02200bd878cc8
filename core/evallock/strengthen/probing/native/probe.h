/* Pasted into a copy of a hidden test, in C or C++. It includes nothing, so it can stand anywhere.
 *
 * Each candidate runs in a process of its own, and its lines go to standard output:
 *
 *   @evallock CANDIDATE CLAIM VALUE...     what a claim's subject came to
 *   @evallock CANDIDATE branches N:HITS... the marked branches of the reference that it took
 *   @evallock CANDIDATE end STATUS         0 if it ran cleanly to its end
 */
#ifndef EVALLOCK_PROBE
#define EVALLOCK_PROBE
#pragma GCC diagnostic ignored "-Wunused-function"

int evallock_fork(void) __asm__("fork");
int evallock_waitpid(int, int*, int) __asm__("waitpid");
int evallock_open(const char*, int, ...) __asm__("open");
int evallock_dup(int) __asm__("dup");
int evallock_dup2(int, int) __asm__("dup2");
int evallock_dprintf(int, const char*, ...) __asm__("dprintf");
long evallock_write(int, const void*, unsigned long) __asm__("write");
int evallock_setitimer(int, const long*, long*) __asm__("setitimer");
void evallock_leave(int) __asm__("_exit");
__attribute__((weak)) unsigned long evallock_allocated(void)
    __asm__("__sanitizer_get_current_allocated_bytes");
__attribute__((weak)) int evallock_leaks(void) __asm__("__lsan_do_recoverable_leak_check");
extern __attribute__((weak, visibility("default"))) unsigned evallock_hits[]
    __asm__("branch_hits_of_the_reference");

static int evallock_candidate = -1, evallock_out, evallock_timeouts;
static unsigned long evallock_heap, evallock_used;
static char evallock_lines[8192];

#define EVALLOCK_SAY(...)                                                                  \
    (evallock_used < sizeof evallock_lines - 64                                            \
         ? (void)(evallock_used += __builtin_snprintf(evallock_lines + evallock_used, 64, __VA_ARGS__)) \
         : evallock_leave(2))

static int evallock_begin(int candidate) {
    long processor[4] = {0, 0, 0, EVALLOCK_MICROSECONDS}, clock[4] = {0, 0, 10, 0};
    int status = 0, index, child;
    if (evallock_candidate >= 0) evallock_leave(3); /* A failed assertion has jumped out of it. */
    if (evallock_timeouts >= EVALLOCK_MOST_TIMEOUTS) return 0;
    child = evallock_fork();
    if (child != 0) {
        if (child < 0 || evallock_waitpid(child, &status, 0) < 0) return 0;
        evallock_timeouts += (status & 127) == 26 || (status & 127) == 14;
        evallock_dprintf(1, "\n@evallock %d end %d\n", candidate, status);
        return 0;
    }
    evallock_candidate = candidate;
    evallock_out = evallock_dup(1);
    evallock_dup2(evallock_dup2(evallock_open("/dev/null", 1), 1), 2);
    for (index = 0; evallock_hits && index < EVALLOCK_BRANCHES; ++index) evallock_hits[index] = 0;
    evallock_heap = evallock_allocated ? evallock_allocated() : 0;
    evallock_setitimer(1, processor, 0);
    evallock_setitimer(0, clock, 0);
    return 1;
}

static void evallock_end(int status) {
    long never[4] = {0, 0, 0, 0};
    int index;
    evallock_setitimer(1, never, 0);
    EVALLOCK_SAY("\n@evallock %d branches", evallock_candidate);
    for (index = 0; evallock_hits && index < EVALLOCK_BRANCHES; ++index)
        if (evallock_hits[index]) EVALLOCK_SAY(" %d:%u", index, evallock_hits[index]);
    evallock_write(evallock_out, evallock_lines, evallock_used);
    /* A search for leaks takes longer than most candidates, so it waits for a sign of one. */
    if (!status && evallock_allocated && evallock_leaks && evallock_allocated() > evallock_heap)
        status = evallock_leaks() ? 4 : 0;
    evallock_leave(status);
}

static void evallock_claim(int claim) { EVALLOCK_SAY("\n@evallock %d %d", evallock_candidate, claim); }
static void evallock_signed(long long value) { EVALLOCK_SAY(" i%lld", value); }
static void evallock_unsigned(unsigned long long value) { EVALLOCK_SAY(" i%llu", value); }
static void evallock_float(double value) { EVALLOCK_SAY(" f%.17g", value); }
static void evallock_double(double value) { EVALLOCK_SAY(" d%.17g", value); }
static void evallock_mark(const char* mark) { EVALLOCK_SAY(" %s", mark); }
static void evallock_byte(char byte) { EVALLOCK_SAY("%02x", byte & 255); }
static void evallock_text(const void* start) {
    const char* text = (const char*)start;
    evallock_mark(text ? "s" : "?");
    while (text && *text) evallock_byte(*text++);
}
static void evallock_bytes(const void* start, unsigned long length) {
    const char* text = (const char*)start;
    evallock_mark("s");
    while (length-- && *text) evallock_byte(*text++);
}

#define EVALLOCK_BYTES(claim, ...) (evallock_claim(claim), evallock_bytes(__VA_ARGS__))
#define EVALLOCK_HOLDS(...) ((__VA_ARGS__) ? (void)0 : evallock_end(3))
#define EVALLOCK_TRUTH(claim, ...) \
    { int evallock_is = (__VA_ARGS__) ? 1 : 0; evallock_claim(claim); evallock_signed(evallock_is); }

#ifndef __cplusplus

#define EVALLOCK_RUN(...) __VA_ARGS__
#define EVALLOCK_CALL(...) __VA_ARGS__
#define EVALLOCK_VALUE(claim, ...)                                                          \
    (evallock_claim(claim),                                                                 \
     _Generic((__VA_ARGS__), char*: evallock_text, const char*: evallock_text,              \
              unsigned char*: evallock_text, const unsigned char*: evallock_text,           \
              float: evallock_float, double: evallock_double, long double: evallock_double, \
              unsigned long: evallock_unsigned, unsigned long long: evallock_unsigned,      \
              default: evallock_signed)(__VA_ARGS__))

#else

/* Compiling is most of the cost. No exception is passed on, and a lone call has no buffer of its
 * own for a sanitizer to watch. */
#define EVALLOCK_RUN(...) [&]() noexcept __VA_ARGS__();
#define EVALLOCK_UNWATCHED __attribute__((no_sanitize("address", "undefined")))
#ifdef __clang__
#define EVALLOCK_CALL(...) [&]() EVALLOCK_UNWATCHED noexcept __VA_ARGS__();
#else
#define EVALLOCK_CALL(...) [&]() noexcept EVALLOCK_UNWATCHED __VA_ARGS__();
#endif
#define EVALLOCK_VALUE(claim, ...) (evallock_claim(claim), evallock_show::of((__VA_ARGS__)))

/* The overload with the highest rank that compiles is taken. */
template <int N> struct evallock_rank : evallock_rank<N - 1> {};
template <> struct evallock_rank<0> {};

struct evallock_show {
    template <class T> static void of(const T& value) { as(value, evallock_rank<6>()); }
    template <class T, unsigned long N> static void of(const T (&value)[N]) { of(+value); }
    static void of(const char* value) { evallock_text(value); }
    static void of(char* value) { evallock_text(value); }
    static void of(char value) { evallock_mark("c"); evallock_byte(value); }
    static void of(bool value) { evallock_mark(value ? "b1" : "b0"); }
    static void of(float value) { evallock_float(value); }
    static void of(double value) { evallock_double(value); }
    static void of(long double value) { evallock_double((double)value); }
    static void of(unsigned long value) { evallock_unsigned(value); }
    static void of(unsigned long long value) { evallock_unsigned(value); }

    template <class T>
    static auto as(const T& text, evallock_rank<6>) -> decltype(text.compare(""), text.data(), void()) {
        evallock_mark("s");
        for (unsigned long at = 0; at < text.size(); ++at) evallock_byte(text.data()[at]);
    }
    template <class T>
    static auto as(const T& list, evallock_rank<5>) -> decltype(list.begin() != list.end(), void()) {
        evallock_mark("[");
        for (const auto& element : list) of(element);
        evallock_mark("]");
    }
    template <class T>
    static auto as(const T& pair, evallock_rank<4>) -> decltype((void)pair.first, void(pair.second)) {
        evallock_mark("[");
        of(pair.first);
        of(pair.second);
        evallock_mark("]");
    }
    template <class T>
    static auto as(const T& maybe, evallock_rank<3>) -> decltype(maybe.has_value(), void(*maybe)) {
        maybe.has_value() ? of(*maybe) : evallock_mark("?");
    }
    template <class T>
    static auto as(const T& whole, evallock_rank<2>) -> decltype((long long)(whole % 2), void()) {
        evallock_signed((long long)whole);
    }
    template <class T> static void as(const T&, evallock_rank<0>) { evallock_mark("?"); }
};

#endif
#endif
