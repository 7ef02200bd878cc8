// Stands in for a program inside a sandbox, and has evallock do that program's work outside.
//
// It lies in HOME/given/bin. It leaves its folder, environment and arguments in a file in
// HOME/calls, and rings the pipe HOME/calls/bell. The answer is a series of "OP SIZE\nBYTES":
//
//   f, x  create this file or program      w  write to it      1, 2  write to that stream
//   s  exit with this status      a  a word of a command, which is run at the end

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

namespace {

void require(bool ok, const char* what) {
    if (ok) return;
    perror(what);
    exit(125);
}

void put(FILE* file, const char* word) { fwrite(word, 1, strlen(word) + 1, file); }

FILE* call(char** arguments) {
    char calls[PATH_MAX] = {}, question[PATH_MAX], answer[PATH_MAX], bell[PATH_MAX];
    require(readlink("/proc/self/exe", calls, sizeof calls - 64) > 0, "/proc/self/exe");
    for (int level = 0; level < 3; ++level) *strrchr(calls, '/') = 0;
    sprintf(question, "%s/calls/XXXXXX", calls);
    sprintf(bell, "%s/calls/bell", calls);
    FILE* file = fdopen(mkstemp(question), "w");
    char* folder = getcwd(nullptr, 0);
    require(file && folder, question);
    put(file, folder);
    for (char** entry = environ; *entry; ++entry) put(file, *entry);
    put(file, "");
    for (; *arguments; ++arguments) put(file, *arguments);
    require(fclose(file) == 0, question);

    sprintf(answer, "%s.answer", question);
    require(mkfifo(answer, 0600) == 0, answer);
    pollfd line = {open(answer, O_RDONLY | O_NONBLOCK | O_CLOEXEC), POLLIN, 0};
    int ringing = open(bell, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    require(line.fd >= 0 && write(ringing, strrchr(question, '/') + 1, 6) == 6, bell);
    while (poll(&line, 1, -1) < 0) {}
    unlink(question);
    unlink(answer);
    fcntl(line.fd, F_SETFL, 0);
    return fdopen(line.fd, "r");
}

}  // namespace

int main(int, char** arguments) {
    FILE *answer = call(arguments), *file = nullptr;
    char** command = nullptr;
    size_t words = 0, size;
    for (char op; fscanf(answer, "%c %zu", &op, &size) == 2 && fgetc(answer) == '\n';) {
        char* bytes = static_cast<char*>(calloc(size + 1, 1));
        require(bytes && fread(bytes, 1, size, answer) == size, "evallock's answer");
        if (op == 's') return atoi(bytes);
        if (op == 'f' || op == 'x') {
            int made = open(bytes, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, op == 'x' ? 0777 : 0666);
            require((file = fdopen(made, "w")), bytes);
        } else if (op == 'a') {
            command = static_cast<char**>(realloc(command, (words + 2) * sizeof *command));
            command[words++] = bytes;
            command[words] = nullptr;
        } else {
            FILE* stream = op == 'w' ? file : op == '1' ? stdout : stderr;
            require(fwrite(bytes, 1, size, stream) == size && fflush(stream) == 0, "writing");
        }
    }
    require(command, "evallock gave no answer");
    execvp(*command, command);
    require(false, *command);
}
