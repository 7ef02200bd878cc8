// Runs one command, optionally confined by Landlock and seccomp, and leaves none of its
// descendants alive, even if evallock itself is killed.
//
//   warden PARENT_PID FILE_SIZE_LIMIT [KIND [--read PATH | --write PATH]...] -- COMMAND...
//
// KIND is --tool for a compiler or linker, and --test for a program that holds a patch.
// It is --agent for the gate before an agent, which sets its own rules for sockets.
// The exit status is the command's, or 128 plus the signal that ended it.

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

// Landlock's numbers are spelt out because the installed headers may be older than the kernel.
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446 };
enum : uint64_t { EXECUTE = 1, WRITE_FILE = 2, READ_FILE = 4, READ_DIR = 8, TRUNCATE = 1 << 14 };

#if defined(__x86_64__)
const uint32_t NATIVE_ARCH = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
const uint32_t NATIVE_ARCH = AUDIT_ARCH_AARCH64;
#else
const uint32_t NATIVE_ARCH = 0;
#endif

void require(bool ok, const char* what) {
    if (ok) return;
    fprintf(stderr, "warden: %s: %s\n", what, strerror(errno));
    _exit(125);
}

void allow(int ruleset, const char* path, uint64_t access) {
    struct __attribute__((packed)) {
        uint64_t access;
        int32_t fd;
    } rule = {access, open(path, O_PATH | O_CLOEXEC)};
    struct stat status;
    require(rule.fd >= 0 && fstat(rule.fd, &status) == 0, path);
    if (!S_ISDIR(status.st_mode)) rule.access &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;
    require(syscall(ADD_RULE, ruleset, 1, &rule, 0) == 0, path);
}

long landlock_version() { return syscall(CREATE_RULESET, nullptr, 0, 1); }

void confine_files(char** rules) {
    long version = landlock_version();
    require(version >= 1, "Landlock");
    int rights = version >= 3 ? 15 : version == 2 ? 14 : 13;
    uint64_t everything = (uint64_t{1} << rights) - 1;
    uint64_t own_signals_and_sockets = version >= 6 ? 3 : 0;
    uint64_t handled[3] = {everything, 0, own_signals_and_sockets};
    int ruleset = syscall(CREATE_RULESET, handled, sizeof handled, 0);
    require(ruleset >= 0, "Landlock");
    for (; strcmp(*rules, "--") != 0; rules += 2) {
        bool writable = strcmp(*rules, "--write") == 0;
        allow(ruleset, rules[1], writable ? everything : EXECUTE | READ_FILE | READ_DIR);
    }
    require(syscall(RESTRICT_SELF, ruleset, 0) == 0, "Landlock");
}

// Landlock covers neither every kind of socket nor a file's metadata.
void confine_system_calls(const char* kind) {
    bool is_test = strcmp(kind, "--test") == 0;
    const long refused[] = {SYS_shmget,  SYS_shmat,       SYS_msgget,  SYS_semget, SYS_keyctl,
                            SYS_add_key, SYS_request_key, SYS_mq_open, 425 /* io_uring_setup */};
    // For a test these report success and do nothing, since honest code such as copy_file calls them.
    const long ignored[] = {
        SYS_fchmod,    SYS_fchmodat,    SYS_fchown,       SYS_fchownat,     SYS_utimensat,
        SYS_setxattr,  SYS_lsetxattr,   SYS_fsetxattr,    SYS_removexattr,  SYS_lremovexattr,
        SYS_fremovexattr, 452 /* fchmodat2 */, 463 /* setxattrat */, 466 /* removexattrat */,
#if defined(__x86_64__)
        SYS_chmod,     SYS_chown,       SYS_lchown,       SYS_utime,        SYS_utimes,
        SYS_futimesat,
#endif
    };
    sock_filter program[128] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 0x40000000 /* x32 calls */, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    unsigned short length = 6;
    auto answer = [&](long call, uint32_t error) {
        program[length++] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, uint32_t(call), 0, 1);
        program[length++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error);
    };
    if (strcmp(kind, "--agent") != 0) answer(SYS_socket, EPERM);
    // One of a pair of datagram sockets could send to any address. SOCK_RAW makes such a pair too.
    const sock_filter connected_pairs_only[] = {
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socketpair, 0, 6),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xf),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SOCK_STREAM, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SOCK_SEQPACKET, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    for (sock_filter step : connected_pairs_only) program[length++] = step;
    for (long call : refused) answer(call, EPERM);
    if (landlock_version() < 3) answer(SYS_truncate, EPERM);
    if (is_test) for (long call : ignored) answer(call, 0);
    program[length++] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    sock_fprog filter = {length, program};
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
}

void confine(const char* kind, char** rules) {
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
    confine_files(rules);
    __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[2] = {};
    require(syscall(SYS_capset, &header, none) == 0, "dropping capabilities");
    confine_system_calls(kind);
}

void set_limit(int resource, rlim_t wanted) {
    rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    setrlimit(resource, &limit);
}

[[noreturn]] void become(char** arguments) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    set_limit(RLIMIT_FSIZE, strtoull(*arguments++, nullptr, 10));
    set_limit(RLIMIT_CORE, 0);
    // Recursion depth must not depend on the caller's shell. Sanitizers enlarge every frame.
    set_limit(RLIMIT_STACK, 64 << 20);
    // Older sanitizer runtimes cannot start under a wide address-space randomization.
    personality(ADDR_NO_RANDOMIZE);
    if (strcmp(*arguments, "--") != 0) confine(*arguments, arguments + 1);
    while (strcmp(*arguments++, "--") != 0) {}
    execvp(*arguments, arguments);
    require(false, *arguments);
    abort();
}

// Orphans are handed to this process, so killing its children until none is left reaches all.
void kill_descendants(pid_t group) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    kill(-group, SIGKILL);
    do {
        if (FILE* children = fopen(path, "r")) {
            for (int child; fscanf(children, "%d", &child) == 1;) kill(child, SIGKILL);
            fclose(children);
        }
    } while (wait(nullptr) > 0);
}

}  // namespace

int main(int, char** arguments) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, nullptr);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    require(getppid() == atoi(arguments[1]), "evallock has gone");

    pid_t command = fork();
    require(command >= 0, "fork");
    if (command == 0) become(arguments + 2);

    int status = SIGKILL;
    while (sigwaitinfo(&awaited, nullptr) != SIGTERM && waitpid(command, &status, WNOHANG) == 0) {}
    kill_descendants(command);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
