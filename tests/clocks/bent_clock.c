/* A preload that makes a process's clocks wrong, as its environment says:
 *
 *   BENT_DRIFT_PPM      how fast CLOCK_MONOTONIC_RAW gains, from when it read BENT_SINCE_NS
 *   BENT_TURN_NS        how long after that the drift turns into its opposite
 *   BENT_WALL_NS        what is added to CLOCK_REALTIME, from when it reads BENT_WALL_AT_NS
 *   BENT_SLEEP_DIVISOR  makes nanosleep that many times shorter */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define SECOND 1000000000

static int (*real_clock_gettime)(clockid_t, struct timespec *);
static int (*real_nanosleep)(const struct timespec *, struct timespec *);
static int64_t raw_since, wall_step, wall_at, turn;
static double drift;

static int64_t setting(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

static int64_t to_ns(const struct timespec *time)
{
    return (int64_t)time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
    return (struct timespec){ns / SECOND, ns % SECOND};
}

/* Other libraries' constructors may read a clock before this one has run. */
__attribute__((constructor)) static void set_up(void)
{
    raw_since = setting("BENT_SINCE_NS", 0);
    drift = (double)setting("BENT_DRIFT_PPM", 0) * 1e-6;
    turn = setting("BENT_TURN_NS", INT64_MAX);
    wall_step = setting("BENT_WALL_NS", 0);
    wall_at = setting("BENT_WALL_AT_NS", 0);
    real_nanosleep = dlsym(RTLD_NEXT, "nanosleep");
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!real_clock_gettime)
        set_up();
    int status = real_clock_gettime(clock, time);
    if (status == 0 && clock == CLOCK_MONOTONIC_RAW) {
        int64_t age = to_ns(time) - raw_since;
        int64_t gaining = age < turn ? age : turn - (age - turn);
        *time = from_ns(to_ns(time) + (int64_t)(drift * (double)gaining));
    } else if (status == 0 && clock == CLOCK_REALTIME && to_ns(time) >= wall_at) {
        *time = from_ns(to_ns(time) + wall_step);
    }
    return status;
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (!real_nanosleep)
        set_up();
    struct timespec shorter = from_ns(to_ns(duration) / setting("BENT_SLEEP_DIVISOR", 1));
    return real_nanosleep(&shorter, left);
}
