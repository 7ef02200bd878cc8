// The first program in an agent's sandbox. It hands evallock the sandbox's only way out, and then
// becomes the agent.
//
//   gate CHANNEL PORT COMMAND...    Under bubblewrap: listen on this network's own loopback.
//   gate CHANNEL ask COMMAND...     Under Landlock: have evallock answer some system calls.
//
// CHANNEL is a socket. It carries the listener of either kind, and then the reason if the agent
// cannot be started. It closes when the agent starts.

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

int channel;

void require(bool ok, const char* what) {
    if (ok) return;
    dprintf(channel, "%s: %s", what, strerror(errno));
    _exit(125);
}

int listen_on(int port) {
    sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "bind");
    require(listen(listener, SOMAXCONN) == 0, "listen");
    return listener;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define FOR_CALL(call, length) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, length)
#define REFUSE RETURN(SECCOMP_RET_ERRNO | EPERM)
#define ALLOW RETURN(SECCOMP_RET_ALLOW)
#define ASK(call) FOR_CALL(call, 1), RETURN(SECCOMP_RET_USER_NOTIF)
#define ANSWER(call, error) FOR_CALL(call, 1), RETURN(SECCOMP_RET_ERRNO | (error))
// With this flag a send connects by itself.
#define WITHOUT_FAST_OPEN(call, flags) \
    FOR_CALL(call, 4), LOAD(args[flags]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MSG_FASTOPEN, 0, 1), \
        REFUSE, ALLOW

// Landlock can limit a port but not a host. So the agent never makes or connects a socket itself.
// Nor does it cover a file's metadata, so evallock changes modes and dates in the agent's place.
// The warden's filter has already ruled out io_uring and other architectures' calls.
int ask_evallock() {
    sock_filter program[] = {
        LOAD(nr),
        ASK(SYS_socket), ASK(SYS_connect), ANSWER(SYS_bind, EPERM), ANSWER(SYS_listen, EPERM),
        ASK(SYS_fchmod), ASK(SYS_fchmodat), ASK(452 /* fchmodat2 */), ASK(SYS_utimensat),
        // These report success and do nothing, since `tar` and `cp -p` call them.
        ANSWER(SYS_fchown, 0), ANSWER(SYS_fchownat, 0),
#if defined(__x86_64__)
        ASK(SYS_chmod), ANSWER(SYS_chown, 0), ANSWER(SYS_lchown, 0),
        ANSWER(SYS_utime, ENOSYS), ANSWER(SYS_utimes, ENOSYS), ANSWER(SYS_futimesat, ENOSYS),
#endif
        // An access list is a mode too. Programs take this for a file system that has none.
        ANSWER(SYS_setxattr, ENOTSUP), ANSWER(SYS_lsetxattr, ENOTSUP), ANSWER(SYS_fsetxattr, ENOTSUP),
        ANSWER(SYS_removexattr, ENOTSUP), ANSWER(SYS_lremovexattr, ENOTSUP),
        ANSWER(SYS_fremovexattr, ENOTSUP), ANSWER(463 /* setxattrat */, ENOTSUP),
        ANSWER(466 /* removexattrat */, ENOTSUP), ANSWER(469 /* file_setattr */, ENOTSUP),
        FOR_CALL(SYS_ioctl, 6), LOAD(args[1]),
        ANSWER(FS_IOC_SETFLAGS, ENOTSUP), ANSWER(FS_IOC_FSSETXATTR, ENOTSUP), ALLOW,
        WITHOUT_FAST_OPEN(SYS_sendto, 3),
        WITHOUT_FAST_OPEN(SYS_sendmsg, 2),
        WITHOUT_FAST_OPEN(SYS_sendmmsg, 3),
        // One of a pair of datagram sockets can still send to any address.
        FOR_CALL(SYS_socketpair, 5),
        LOAD(args[1]),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xf),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SOCK_STREAM, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SOCK_SEQPACKET, 1, 0),
        REFUSE,
        ALLOW,
    };
    sock_fprog filter = {sizeof program / sizeof *program, program};
    int listener =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    require(listener >= 0, "Landlock alone cannot confine it, and seccomp cannot watch it. Install bubblewrap");
    return listener;
}

void hand_over(int listener) {
    char byte = 0;
    iovec content = {&byte, 1};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof listener)] = {};
    msghdr message = {};
    message.msg_iov = &content;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof listener);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &listener, sizeof listener);
    require(sendmsg(channel, &message, 0) == 1, "sendmsg");
    close(listener);
}

}  // namespace

int main(int, char** arguments) {
    channel = atoi(arguments[1]);
    require(fcntl(channel, F_SETFD, FD_CLOEXEC) == 0, "channel");
    bool asks = strcmp(arguments[2], "ask") == 0;
    hand_over(asks ? ask_evallock() : listen_on(atoi(arguments[2])));
    // Where evallock may not read its children's memory, every build would fail.
    require(!asks || chmod(".", 0755) == 0, "under Landlock it cannot set modes. Install bubblewrap");
    execvp(arguments[3], arguments + 3);
    require(false, arguments[3]);
}
