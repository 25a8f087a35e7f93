#include "launch/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
};

bool mprof_packet_send(int socket, const void *head, size_t head_bytes, const void *body,
                       size_t body_bytes, const int descriptors[2])
{
    struct iovec parts[] = {{(void *)head, head_bytes}, {(void *)body, body_bytes}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = body_bytes ? 2 : 1};
    union control control;
    memset(&control, 0, sizeof(control));
    size_t count = 0;
    for (size_t i = 0; i < 2; i++)
        if (descriptors[i] >= 0)
            memcpy(CMSG_DATA(&control.header) + count++ * sizeof(int), &descriptors[i],
                   sizeof(int));
    if (count) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    while (sendmsg(socket, &packet, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool mprof_message_send(int socket, struct mprof_message_header header, const void *body,
                        int descriptor)
{
    return mprof_packet_send(socket, &header, sizeof(header), body, header.bytes,
                             (int[]){descriptor, -1});
}

enum mprof_receipt mprof_message_receive(int socket, struct mprof_message *message)
{
    struct iovec parts[] = {{&message->header, sizeof(message->header)},
                            {message->body, MPROF_MESSAGE_BYTES}};
    union control control;
    struct msghdr packet = {.msg_iov = parts,
                            .msg_iovlen = 2,
                            .msg_control = &control,
                            .msg_controllen = sizeof(control)};
    ssize_t bytes;
    /* A peer that dies with unread messages causes one ECONNRESET; its own still follow. */
    do
        bytes = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    while (bytes < 0 && (errno == EINTR || errno == ECONNRESET));
    if (bytes < (ssize_t)sizeof(message->header))
        return bytes < 0 && errno == EAGAIN ? MPROF_NOTHING_YET : MPROF_PEER_GONE;

    message->header.bytes = (uint32_t)((size_t)bytes - sizeof(message->header));
    message->body[message->header.bytes] = '\0';
    message->descriptor = -1;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&packet);
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&message->descriptor, CMSG_DATA(rights), sizeof(int));
    return MPROF_RECEIVED;
}
