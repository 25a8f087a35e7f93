/* mprof: runs a program, and has the writer record it. */
#include "common/memory.h"
#include "launch/supervisor/check.h"
#include "launch/supervisor/injection.h"
#include "launch/supervisor/printout.h"
#include "launch/supervisor/say.h"
#include "launch/supervisor/server.h"
#include "launch/supervisor/supervise.h"

#include <fcntl.h>
#include <unistd.h>

/* Our own descriptors must not pass for these. The application finds them closed, as they were. */
static void occupy_standard_descriptors(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

static int print_imported(const struct mprof_config *config)
{
    struct mprof_error error;
    int output = mprof_printout_open(config, &(struct mprof_launcher_info){0}, getpid(), &error);
    if (output < 0)
        mprof_say("%s", error.message);
    return output >= 0 && mprof_printout_print(config, (char *const *)&config->import, 1, output)
               ? 0
               : MPROF_EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static struct mprof_config config;
    struct mprof_error error;
    mprof_out_of_memory_status = MPROF_EXIT_FAILURE;
    occupy_standard_descriptors();
    if (!mprof_config_parse(argc, argv, &config, &error)) {
        mprof_say("%s", error.message);
        return MPROF_EXIT_FAILURE;
    }
    if (config.help || config.version) {
        if (config.help)
            mprof_config_print_help(stdout);
        else
            puts("mprof " MPROF_VERSION);
        return 0;
    }
    mprof_config_warn_of_unknown_variables();
    if (!config.check && !config.import)
        mprof_server_take_over();
    mprof_injection_remove();
    if (config.check)
        return mprof_check(&config);
    return config.import ? print_imported(&config) : mprof_supervise(&config);
}
