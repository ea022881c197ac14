/* Sockets in words, from the arguments of the syscalls that make and address them. */
#pragma once

#include "syscalls/decode.h"

/* `TCP`, `UDP`, `UNIX` and so on, for a call of socket or socketpair. */
const char *socket_protocol_name(const struct syscall_call *call);
/* The first address among the values, as `127.0.0.1:80` or `/run/app`, to be freed; or NULL. */
char *socket_address_name(const struct syscall_values *values);
