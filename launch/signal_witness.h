/* What `mprof` asks its signal witness, and gets back with the answer filled in. */
#ifndef MPROF_LAUNCH_SIGNAL_WITNESS_H
#define MPROF_LAUNCH_SIGNAL_WITNESS_H

#include "launch/channel.h"

struct mprof_witness_question {
    uint32_t serial;
    int32_t signal, sender;
    int32_t witnessed;
};

#endif
