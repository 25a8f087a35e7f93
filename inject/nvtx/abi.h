/* The part of NVTX's injection interface that mprof uses. It is fixed, since every program has its
 * own copy of NVTX compiled in; declaring it here lets mprof build without the CUDA toolkit. */
#ifndef MPROF_INJECT_NVTX_ABI_H
#define MPROF_INJECT_NVTX_ABI_H

#include <stddef.h>
#include <stdint.h>

enum nvtx_module {
    NVTX_MODULE_CORE = 1,
    NVTX_MODULE_DRIVER = 2,
    NVTX_MODULE_RUNTIME = 4,
    NVTX_MODULE_DOMAINS = 5,
};

enum {
    NVTX_TABLE_CALLBACKS = 1,
    NVTX_EXTENSION_PAYLOADS = 2,
    NVTX_SLOT_REGISTER_SCHEMA = 0,
    NVTX_SLOT_PUSH_WITH_PAYLOAD = 3,
    NVTX_SLOT_POP_WITH_PAYLOAD = 4,
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
    size_t struct_bytes;
    int (*get_table)(enum nvtx_module module, nvtx_function ***table, unsigned *last_index);
};

enum nvtx_message_type {
    NVTX_MESSAGE_TEXT = 1,
    NVTX_MESSAGE_WIDE = 2,
    NVTX_MESSAGE_REGISTERED = 3,
};

#define NVTX_PAYLOAD_STRUCTURED UINT32_C(0xDFBD0009)

struct nvtx_payload {
    uint64_t schema;
    size_t bytes;
    const void *data;
};

struct nvtx_attributes {
    uint16_t version, struct_bytes;
    uint32_t category, color_type, color;
    uint32_t payload_type, payload_count;
    const struct nvtx_payload *payloads; /* if the type is NVTX_PAYLOAD_STRUCTURED */
    int32_t message_type;
    const void *message;
};

struct nvtx_schema_field {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t detail, offset;
    const void *semantics, *reserved;
};

enum nvtx_schema_part {
    NVTX_SCHEMA_HAS_FIELDS = 1 << 4,
    NVTX_SCHEMA_HAS_COUNT = 1 << 5,
    NVTX_SCHEMA_HAS_ID = 1 << 8,
};

struct nvtx_schema {
    uint64_t parts; /* enum nvtx_schema_part */
    const char *name;
    uint64_t type, flags;
    const struct nvtx_schema_field *fields;
    size_t field_count, payload_bytes, alignment;
    uint64_t id;
};

struct nvtx_extension_segment {
    size_t id, slot_count;
    intptr_t *slots;
};

struct nvtx_extension {
    uint16_t version, struct_bytes, module, compatibility;
    size_t segment_count;
    struct nvtx_extension_segment *segments;
};

#endif
