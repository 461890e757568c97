#include "serve/guard.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct error *guard_make_prefix(char prefix[TOKEN_DIGITS + 3])
{
    unsigned char random[TOKEN_DIGITS / 2];
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC); // glibc 2.17 has no getentropy
    bool filled = fd >= 0 && read(fd, random, sizeof random) == (ssize_t)sizeof random;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (!filled)
        return error_system(cause, "cannot make a token from /dev/urandom");
    prefix[0] = '/';
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(prefix + 1 + 2 * i, 4, "%02x/", random[i]);
    return NULL;
}

bool guard_has_prefix(const char *path, const char *prefix)
{
    size_t size = strlen(prefix);
    if (strlen(path) < size)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= (unsigned char)(path[i] ^ prefix[i]);
    return !difference;
}

static bool is_address(int family, struct bytes name)
{
    char text[INET6_ADDRSTRLEN];
    struct in6_addr address;
    return snprintf(text, sizeof text, "%.*s", BYTES_ARG(name)) < (int)sizeof text &&
           inet_pton(family, text, &address) == 1;
}

bool guard_allows_host(const char *header, const char *const *names)
{
    if (!header)
        return false;
    // A tunnel may have any port at its near end.
    struct bytes name = bytes_of(header), without_port = {header, name.size - bytes_trailing_digits(name)};
    if (bytes_drop_suffix(&without_port, ":"))
        name = without_port;
    if (bytes_starts(name, "[") && bytes_drop_suffix(&name, "]"))
        return is_address(AF_INET6, bytes_after(name, 1));
    for (; *names; names++)
        if (**names && bytes_is_caseless(name, *names))
            return true;
    return bytes_is_caseless(name, "localhost") || is_address(AF_INET, name);
}
