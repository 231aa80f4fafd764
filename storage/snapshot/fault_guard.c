#include "storage/snapshot/fault_guard_internal.h"

#include "base/macros.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static const int faults[] = {SIGBUS, SIGSEGV, SIGABRT};

/* A signal handler has no other way to learn them. */
static struct sigaction earlier_actions[NSIG];
static _Thread_local const char *guarded_path;

static struct iovec part(const char *text)
{
    return (struct iovec){(void *)text, strlen(text)};
}

static void on_fault(int number)
{
    if (!guarded_path) {
        sigaction(number, &earlier_actions[number], NULL);
        raise(number);
        return;
    }
    const struct iovec line[] = {
        part("Stopping at once: "), part(guarded_path),
        part(
            " was damaged while a snapshot was being written to it. Start again: Venn heals from its log and "
            "history, or says what to do.\n")};
    ssize_t ignored = writev(STDERR_FILENO, line, COUNT_OF(line));
    (void)ignored;
    _exit(EXIT_FAILURE);
}

static void take_over_faults(void)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = on_fault}, &earlier_actions[faults[i]]);
}

void fault_guard_enter(const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, take_over_faults);
    /* Background threads block every signal, and a blocked fault kills without calling the handler. */
    static _Thread_local bool takes_faults;
    if (!takes_faults) {
        sigset_t unblocked;
        sigemptyset(&unblocked);
        for (size_t i = 0; i < COUNT_OF(faults); i++)
            sigaddset(&unblocked, faults[i]);
        takes_faults = pthread_sigmask(SIG_UNBLOCK, &unblocked, NULL) == 0;
    }
    guarded_path = path;
}

void fault_guard_leave(void)
{
    guarded_path = NULL;
}
