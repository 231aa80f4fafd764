#include "tools/harness/child.h"

#include "base/require.h"
#include "base/time_units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void redirect(int descriptor, const char *path, int flags)
{
    if (!path)
        return;
    int file = open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0 || dup2(file, descriptor) < 0) {
        perror(path);
        _exit(EXIT_FAILURE);
    }
}

static _Noreturn void become(const struct child_options *options, pid_t parent)
{
    /* The parent may have died before we asked to follow it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    redirect(STDIN_FILENO, options->input ? options->input : "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, options->output, O_WRONLY | O_CREAT | O_APPEND);
    redirect(STDERR_FILENO, options->errors, O_WRONLY | O_CREAT | O_APPEND);
    for (const char *const *setting = options->environment; setting && *setting; setting++)
        putenv((char *)*setting);
    const char *program = options->program ? options->program : options->arguments[0];
    execvp(program, (char *const *)options->arguments);
    perror(program);
    _exit(CHILD_NOT_FOUND);
}

pid_t child_start(const struct child_options *options)
{
    pid_t parent = getpid();
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        become(options, parent);
    return child;
}

static int reap(pid_t child, int flags)
{
    int status;
    pid_t reaped = (pid_t)TEMP_FAILURE_RETRY(waitpid(child, &status, flags));
    REQUIRE(reaped >= 0);
    if (reaped == 0)
        return CHILD_RUNNING;
    return WIFSIGNALED(status) ? CHILD_SIGNALED + WTERMSIG(status) : WEXITSTATUS(status);
}

int child_wait(pid_t child, int timeout_ms)
{
    REQUIRE(child > 0);
    int status;
    while ((status = reap(child, WNOHANG)) == CHILD_RUNNING && timeout_ms-- > 0)
        sleep_ms(1);
    return status;
}

int child_kill(pid_t child)
{
    REQUIRE(child > 0);
    kill(child, SIGKILL);
    return reap(child, 0);
}

void sleep_ms(int64_t duration_ms)
{
    struct timespec rest = {duration_ms / MS_PER_SECOND, duration_ms % MS_PER_SECOND * NS_PER_MS};
    TEMP_FAILURE_RETRY(nanosleep(&rest, &rest));
}
