/* Pasted into each switched file, so it is both C89 and C++, and it includes nothing.
 *
 * EVALLOCK_MUTANT, or else the file evallock-mutant, holds a mutant's number and the most steps that
 * it may take. With number 0, each site that is reached is reported, in the form of the witness. */
#ifndef EVALLOCK_SWITCH
#define EVALLOCK_SWITCH __attribute__((weak, no_sanitize("address", "undefined", "thread")))
#ifdef __cplusplus
extern "C" {
#endif
char *evallock_getenv(const char *) __asm__("getenv");
long evallock_strtol(const char *, char **, int) __asm__("strtol");
int evallock_print(char *, __SIZE_TYPE__, const char *, ...) __asm__("snprintf");
int evallock_open(const char *, int, ...) __asm__("open");
int evallock_fcntl(int, int, ...) __asm__("fcntl");
long evallock_read(int, void *, __SIZE_TYPE__) __asm__("read");
long evallock_write(int, const void *, __SIZE_TYPE__) __asm__("write");
int evallock_close(int) __asm__("close");
int *evallock_errno(void) __asm__("__errno_location");

__attribute__((weak)) struct evallock_switch_state {
    long mutant, steps, most_steps;
    int is_ready, channel;
    char path[4200], is_reached[EVALLOCK_SITES];
} evallock_switch;

EVALLOCK_SWITCH __attribute__((constructor(101))) void evallock_prepare(void) {
    char text[64] = "", *choice = evallock_getenv("EVALLOCK_MUTANT");
    char *journal = evallock_getenv("EVALLOCK_JOURNAL"), *home = evallock_getenv("HOME");
    int error = *evallock_errno(), file;
    if (evallock_switch.is_ready) return;
    evallock_switch.is_ready = 1;
    if (!choice && (file = evallock_open("evallock-mutant", 0)) >= 0) {
        evallock_read(file, text, sizeof text - 1);
        evallock_close(file);
        /* A test may capture its own stderr later. */
        evallock_switch.channel = evallock_fcntl(2, 0, 300);
    }
    evallock_switch.mutant = evallock_strtol(choice ? choice : text, &choice, 10);
    evallock_switch.most_steps = evallock_strtol(choice, 0, 10);
    evallock_print(evallock_switch.path, sizeof evallock_switch.path, journal ? "%s.reach" : "%s/.reach",
                   journal ? journal : home ? home : "");
    *evallock_errno() = error;
}

EVALLOCK_SWITCH void evallock_report(const char *event, long number) {
    char line[64];
    int error = *evallock_errno(), channel = evallock_switch.channel;
    /* O_WRONLY | O_CREAT | O_APPEND */
    int file = channel > 0 ? channel : evallock_open(evallock_switch.path, 02101, 0600);
    evallock_write(file, line, evallock_print(line, sizeof line, "\nreach %s%ld 1\n", event, number));
    if (channel <= 0) evallock_close(file);
    *evallock_errno() = error;
}

EVALLOCK_SWITCH long evallock_reach(int site) {
    long steps = ++evallock_switch.steps;
    if (!evallock_switch.is_ready) evallock_prepare();
    if (evallock_switch.mutant == 0) {
        if (!evallock_switch.is_reached[site]) {
            evallock_switch.is_reached[site] = 1;
            evallock_report("site", site);
        }
        if (steps > 0xffff && (steps & (steps - 1)) == 0) evallock_report("steps", steps);
    } else if (steps > evallock_switch.most_steps) {
        evallock_report("endless", 0);
        __builtin_trap();
    }
    return evallock_switch.mutant;
}

#ifdef __cplusplus
}
#define EVALLOCK_AT(site) (__builtin_is_constant_evaluated() ? 0 : ::evallock_reach(site))
#define EVALLOCK_IS(n) (!__builtin_is_constant_evaluated() && ::evallock_switch.mutant == n)
#else
#define EVALLOCK_AT(site) evallock_reach(site)
#define EVALLOCK_IS(n) (evallock_switch.mutant == n)
#endif
#endif
